"""Checkpoints, and networks as files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import trivet
from trivet import _C
from trivet.serialization import _checkpoints

from ..common.parameter import Parameter
from ..common.tensor import Tensor

Path = _checkpoints.Path
Prefixes = str | Iterable[str] | None

_READERS = {"ckpt": _checkpoints.read_checkpoint, "safetensors": _checkpoints.read_safetensors}
_WRITERS: dict[str, Callable[..., None]] = {
    "ckpt": _checkpoints.write_checkpoint,
    "safetensors": partial(_checkpoints.write_safetensors, framework="ms"),
}


def _check_format(caller: str, format: str) -> None:
    if format not in _READERS:
        raise ValueError(f"{caller}: format must be 'ckpt' or 'safetensors', got {format!r}")


def _refuse_key(caller: str, key: Any) -> None:
    if key is not None:
        raise NotImplementedError(f"{caller}: Trivet lacks MindSpore's encryption; pass no key")


def _with_suffix(path: Path, format: str) -> str:
    name = os.fspath(path)
    return name if name.endswith(f".{format}") else f"{name}.{format}"


class _Missing(FileNotFoundError, ValueError):
    """MindSpore raises ValueError for a file that is not there."""


@contextmanager
def _reading(caller: str, bad_file: type[Exception]) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise _Missing(error.errno, error.strerror, error.filename) from None
    except RuntimeError as error:
        if type(error) is not RuntimeError:
            raise
        raise bad_file(f"{caller}: {error}") from None


def _named_tensors(net: Any) -> dict[str, Any]:
    """A cell's parameters and buffers by their names in files, or those of a PyTorch module."""
    if isinstance(net, trivet.nn.Module):
        return net.state_dict(keep_vars=True)
    if not hasattr(net, "check_names_and_refresh_name"):
        raise TypeError(f"expected a Cell, got {type(net).__name__}")
    net.check_names_and_refresh_name()
    return {getattr(each, "name", None) or path: each for path, each in net.state_dict().items()}


# Saving


def _stored_form(name: str, value: Any) -> Any:
    if isinstance(value, trivet.Generator):
        return value.get_state()
    if isinstance(value, (bool, int, float)):
        return Tensor(value)
    if not isinstance(value, (trivet.Tensor, str)):
        raise TypeError(
            f"save_checkpoint: {name!r} must be a tensor, a number, a string or a Generator, "
            f"got {type(value).__name__}"
        )
    return value


def _saved_items(save_obj: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(save_obj, Mapping):
        return save_obj.items()
    if not isinstance(save_obj, (list, tuple)):
        return _named_tensors(save_obj).items()
    for item in save_obj:
        is_pair = isinstance(item, Mapping) and {"name", "data"} <= item.keys()
        if not is_pair and not isinstance(item, Parameter):
            raise TypeError(
                "save_checkpoint: a list holds Parameters, or dicts with a 'name' and 'data', "
                f"got {type(item).__name__}"
            )
    return [(x.name, x) if isinstance(x, Parameter) else (x["name"], x["data"]) for x in save_obj]


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: Path,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: Mapping[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], Any] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
) -> None:
    """Saves a cell, a dict or a list. The file is whole on return, even with `async_save`."""
    _check_format("save_checkpoint", format)
    _refuse_key("save_checkpoint", enc_key)
    if not isinstance(append_dict, Mapping | None):
        raise TypeError(f"save_checkpoint: append_dict must be a dict, got {append_dict!r}")
    if os.path.isdir(ckpt_file_name):
        raise IsADirectoryError(f"save_checkpoint: {ckpt_file_name} is a folder, not a file")
    items = [item for item in _saved_items(save_obj) if choice_func is None or choice_func(item[0])]
    # A later value replaces an earlier one of its name, as when a loaded dict is saved again.
    values = dict([*items, *(append_dict or {}).items()])
    stored = {name: _stored_form(name, value) for name, value in values.items()}
    _WRITERS[format](_with_suffix(ckpt_file_name, format), stored, crc_check)


def async_ckpt_thread_status() -> bool:
    """Whether a save is still under way, which it never is after its call."""
    return False


# Loading


def _as_parameter(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return value
    parameter = Parameter._make_subclass(Parameter, value.to(trivet.get_default_device()))
    parameter.__init__(value, name)  # `Parameter(value)` would copy it
    return parameter


def load_checkpoint(
    ckpt_file_name: Path,
    net: Any = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], Any] | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """Returns the file's Parameters and strings, and loads them into `net` if there is one."""
    _check_format("load_checkpoint", format)
    _refuse_key("load_checkpoint", dec_key)

    def starts_with(name: str, prefixes: str | Iterable[str]) -> bool:
        return name.startswith(prefixes if isinstance(prefixes, str) else tuple(prefixes))

    def wanted(name: str) -> bool:
        return (
            (not specify_prefix or starts_with(name, specify_prefix))
            and not (filter_prefix and starts_with(name, filter_prefix))
            and (choice_func is None or choice_func(name))
        )

    with _reading("load_checkpoint", bad_file=ValueError):
        # A safetensors checksum covers every tensor, wanted or not.
        values, is_right = _READERS[format](ckpt_file_name, None if crc_check else wanted)
    if crc_check:
        values = {name: value for name, value in values.items() if wanted(name)}
        if is_right is None:
            warnings.warn(f"load_checkpoint: {ckpt_file_name} has no checksum", stacklevel=2)
        elif not is_right:
            raise ValueError(f"load_checkpoint: {ckpt_file_name} is damaged: its checksum is wrong")
    if not values:
        raise ValueError(f"load_checkpoint: nothing in {ckpt_file_name} passes the filters")
    parameters = {name: _as_parameter(name, value) for name, value in values.items()}
    if net is not None:
        load_param_into_net(net, parameters, strict_load)
    return parameters


def _match_behind_prefixes(missing: Iterable[str], saved: Iterable[str]) -> dict[str, str]:
    """Finds parameters that were saved under a wrapper's prefix, such as `network.`."""
    matches: dict[str, str] = {}
    missing, saved = list(missing), dict.fromkeys(saved)
    for name in missing:
        longer = name not in matches and next((key for key in saved if key.endswith(name)), None)
        if longer:
            prefix = longer.removesuffix(name)
            found = {other: prefix + other for other in missing if prefix + other in saved}
            matches = found | matches
    return matches


def _fitted(name: str, target: Any, value: Any, strict_load: bool) -> Any:
    if not isinstance(value, trivet.Tensor):
        raise TypeError(f"load_param_into_net: {name} must be a tensor, got {type(value).__name__}")
    shape, given = tuple(target.shape), tuple(value.shape)
    # A dense layer may have been saved as a convolution of 1x1.
    if given != shape + (1,) * (len(given) - len(shape)):
        raise RuntimeError(
            f"load_param_into_net: {name} has the shape {shape} in the network, and {given} in the "
            "checkpoint. To leave it out, give load_checkpoint a choice_func"
        )
    is_convertible = not strict_load and target.is_floating_point() == value.is_floating_point()
    if value.dtype != target.dtype and not is_convertible:
        raise RuntimeError(
            f"load_param_into_net: {name} is {target.dtype} in the network, and {value.dtype} in "
            "the checkpoint"
        )
    return value.detach().reshape(shape)


def load_param_into_net(
    net: Any,
    parameter_dict: Mapping[str, Any],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> tuple[list[str], list[str]]:
    """Returns the names left over in the network, and those in the dict. A refusal loads nothing.

    Without `strict_load`, a name may have a prefix in the dict, and a dtype another width.
    """
    if not isinstance(parameter_dict, Mapping):
        raise TypeError(
            f"load_param_into_net: expected a dict, got {type(parameter_dict).__name__}"
        )
    targets = _named_tensors(net)
    keys = {name: name for name in targets if name in parameter_dict}
    if not strict_load:
        keys |= _match_behind_prefixes((x for x in targets if x not in keys), parameter_dict)
    values = {
        name: _fitted(name, targets[name], parameter_dict[key], strict_load)
        for name, key in keys.items()
    }
    for name, value in values.items():
        targets[name].detach().copy_(value)
    if not_loaded := [name for name in targets if name not in keys]:
        message = f"load_param_into_net: the checkpoint lacks {', '.join(not_loaded)}"
        warnings.warn(message, stacklevel=2)
    return not_loaded, [key for key in parameter_dict if key not in targets]


# Networks


def _example_inputs(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """A dataset stands for the first batch of its images."""
    if len(inputs) == 1 and hasattr(inputs[0], "create_dict_iterator"):
        return (next(inputs[0].create_dict_iterator(num_epochs=1))["image"],)
    return inputs


def export(
    net: Any,
    *inputs: Any,
    file_name: Path,
    file_format: str,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    incremental: bool = False,
) -> None:
    """Traces a cell or a function as it predicts. None in an input's shape is a dynamic size."""
    from trivet import _model

    if file_format not in ("MINDIR", "ONNX"):
        raise ValueError(f"export: file_format must be 'MINDIR' or 'ONNX', got {file_format!r}")
    _refuse_key("export", enc_key)
    with _predicting(net):
        model = _model.trace(net, _example_inputs(inputs), dynamic_dims={})
    path = _with_suffix(file_name, file_format.lower())
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if file_format == "ONNX":
        _C.save_onnx(model, path)
    elif sum(tensor.nbytes for _, tensor, _ in model.weights) > _C.most_mindir_weight_bytes:
        _C.save_mindir(model, path.removesuffix(".mindir") + "_graph.mindir")
    else:
        _C.save_mindir(model, path)


@contextmanager
def _predicting(net: Any) -> Iterator[None]:
    walk = getattr(net, "cells_and_names", None) or getattr(net, "named_modules", tuple)
    training = [layer for _, layer in walk() if layer.training]
    try:
        for layer in training:
            layer.training = False
        yield
    finally:
        for layer in training:
            layer.training = True


def load(file_name: Path, dec_key: bytes | None = None, dec_mode: str = "AES-GCM") -> _C.Model:
    """Reads a MindIR or an ONNX model, for `nn.GraphCell`."""
    _refuse_key("load", dec_key)
    with _reading("load", bad_file=RuntimeError):
        return _C.load_model(os.fspath(file_name))
