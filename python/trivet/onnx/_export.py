"""`export`, with the arguments of both of PyTorch's exporters."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .. import _C, _model
from .._tensor import Tensor
from ..export import Dim
from ._program import ONNXProgram

# These steer how PyTorch's exporters work or report, and not what the file computes.
_OPTIONS_WITHOUT_EFFECT = {
    "artifacts_dir",
    "autograd_inlining",
    "custom_opsets",
    "do_constant_folding",
    "dump_exported_program",
    "dynamo",
    "enable_onnx_checker",
    "example_outputs",
    "export_modules_as_functions",
    "external_data",
    "fallback",
    "operator_export_type",
    "optimize",
    "profile",
    "report",
    "strip_doc_string",
    "use_external_data_format",
    "verify",
}

_is_exporting = ContextVar("is_exporting", default=False)


class TrainingMode(enum.IntEnum):
    EVAL = 0
    PRESERVE = 1
    TRAINING = 2


class OperatorExportTypes(enum.IntEnum):
    """Every type gives standard operators."""

    ONNX = 0
    ONNX_ATEN = 1
    ONNX_ATEN_FALLBACK = 2
    ONNX_FALLTHROUGH = 3


def is_in_onnx_export() -> bool:
    return _is_exporting.get()


@contextmanager
def _exporting(model: Any, mode: TrainingMode | bool) -> Iterator[None]:
    """Afterwards each submodule is in the mode that it had."""
    before = [(m, m.training) for m in model.modules()] if hasattr(model, "modules") else []
    token = _is_exporting.set(True)
    try:
        if before and mode is not TrainingMode.PRESERVE:
            model.train(bool(mode))
        yield
    finally:
        _is_exporting.reset(token)
        for module, was_training in before:
            module.training = was_training


def _by_dim(sizes: Any) -> dict[int, Any]:
    return dict(sizes if isinstance(sizes, Mapping) else enumerate(sizes or ()))


def _dynamic_dims_in(value: Any, shapes: Any) -> Iterator[dict[int, str]]:
    """For each tensor in `value`. `shapes` is nested like it, and None stands for static ones."""
    if isinstance(value, Tensor):
        yield {
            dim: size.__name__ if isinstance(size, Dim) else size
            for dim, size in _by_dim(shapes).items()
            if isinstance(size, (Dim, str))
        }
    elif isinstance(value, (Mapping, tuple, list)):
        items = _by_dim(value)
        if shapes is not None and not isinstance(shapes, Mapping):
            if len(shapes) != len(items):
                raise ValueError(
                    f"onnx.export: dynamic_shapes must have an entry for each of {len(items)} "
                    f"arguments or items, got {len(shapes)}"
                )
            shapes = dict(zip(items, shapes, strict=True))
        if unknown := [key for key in shapes or () if key not in items]:
            raise ValueError(f"onnx.export: dynamic_shapes names {unknown}, not among {[*items]}")
        for key, item in items.items():
            yield from _dynamic_dims_in(item, (shapes or {}).get(key))


def _choose_opset(options: _C.OnnxOptions, wanted: int | None) -> None:
    if wanted is None:
        return
    options.opset = max(wanted, options.oldest_opset)
    if options.opset != wanted:
        message = f"onnx.export: writing opset {options.opset}, the oldest it has, not {wanted}"
        warnings.warn(message, stacklevel=3)


def _output_dim_names(model: _C.Model, axes: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    known = [name for name, _, _ in model.inputs + model.outputs]
    if unknown := [name for name in axes if name not in known]:
        message = f"onnx.export: dynamic_axes names {unknown}, not among the model's {known}"
        warnings.warn(message, stacklevel=3)
    return {name: dict(dims) for name, dims in axes.items() if isinstance(dims, Mapping)}


def export(
    model: Any,
    args: Any = (),
    f: Any = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_shapes: Any = None,
    dynamic_axes: Mapping[str, Any] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    training: TrainingMode = TrainingMode.EVAL,
    **others: Any,
) -> ONNXProgram:
    """Traces `model` on the example `args`, and writes it to the path or binary file `f`."""
    if unknown := sorted(
        k for k in others.keys() - _OPTIONS_WITHOUT_EFFECT if others[k] is not None
    ):
        raise TypeError(f"onnx.export: Trivet has no option {', '.join(unknown)}")
    options = _C.OnnxOptions()
    _choose_opset(options, opset_version)
    options.stores_weights = bool(export_params)
    options.lists_weights_as_inputs = bool(keep_initializers_as_inputs)

    args = args if isinstance(args, tuple) else (args,)
    if kwargs is None and args and isinstance(args[-1], dict):  # PyTorch's older way to pass them
        args, kwargs = args[:-1], args[-1]
    dynamic_dims: dict[Any, Any] = dict(dynamic_axes or {})
    if dynamic_shapes is not None:
        names = _model.parameter_names(model, len(args))
        arguments = {**dict(zip(names, args, strict=True)), **(kwargs or {})}
        dynamic_dims.update(enumerate(_dynamic_dims_in(arguments, dynamic_shapes)))

    with _exporting(model, training):
        traced = _model.trace(
            model,
            args,
            kwargs,
            input_names=input_names or (),
            output_names=output_names or (),
            dynamic_dims=dynamic_dims,
        )
    options.output_dim_names = _output_dim_names(traced, dynamic_axes or {})
    program = ONNXProgram(traced, options)
    if verbose:
        print(program)
    if f is not None:
        program.save(f)
    return program
