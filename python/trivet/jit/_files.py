"""Traced modules as MindIR files."""

from __future__ import annotations

import base64
import warnings
from collections.abc import Mapping
from typing import Any

from .. import _C
from .._model import TracerWarning
from ._modules import TracedModule

_EXTRA_FILE = "trivet.extra_file."


def _encodes(model: _C.Model) -> bool:
    try:
        _C.encode_mindir(model)
    except NotImplementedError:
        return False
    return True


def _write(model: _C.Model, f: Any) -> None:
    if hasattr(f, "write"):
        f.write(_C.encode_mindir(model))
    else:
        _C.save_mindir(model, f)


def _dims_to_fix(model: _C.Model) -> list[str]:
    """Nobody chose the dynamic dims of a trace, so those that the format cannot hold give way."""
    dims = [size for _, _, sizes in model.inputs for size in sizes if isinstance(size, str)]
    if not _encodes(model.with_static_dims(dims)):
        return []
    for dim in dims:
        others = [other for other in dims if other != dim]
        if _encodes(model.with_static_dims(others)):
            dims = others
    return dims


def save(m: Any, f: Any, _extra_files: Mapping[str, str | bytes] | None = None) -> None:
    """Writes a traced module to a path, atomically, or to a binary file."""
    if not isinstance(m, TracedModule):
        raise TypeError(
            f"jit.save: expected a traced module, got {type(m).__name__}. Trivet has no "
            "TorchScript compiler: save torch.jit.trace(model, example) instead"
        )
    model = m._current_program().current_model()
    extras = {
        _EXTRA_FILE + name: base64.b64encode(data.encode() if isinstance(data, str) else data)
        for name, data in (_extra_files or {}).items()
    }
    model = model.with_metadata(model.metadata | {k: text.decode() for k, text in extras.items()})
    try:
        _write(model, f)
    except NotImplementedError as error:
        if not (dims := _dims_to_fix(model)):
            raise
        message = f"the file takes only the example's size for {', '.join(dims)}, because {error}"
        warnings.warn(message, TracerWarning, stacklevel=2)
        _write(model.with_static_dims(dims), f)


def load(
    f: Any,
    map_location: Any = None,
    _extra_files: dict[str, Any] | None = None,
    _restore_shapes: bool = False,
) -> TracedModule:
    """Reads a MindIR or an ONNX model from a path or a binary file."""
    model = _C.load_model(f.read() if hasattr(f, "read") else f)
    for name in _extra_files or {}:
        if _extra_files is not None and _EXTRA_FILE + name in model.metadata:
            _extra_files[name] = base64.b64decode(model.metadata[_EXTRA_FILE + name])
    module = TracedModule(model).eval()
    return module if map_location is None else module.to(map_location)
