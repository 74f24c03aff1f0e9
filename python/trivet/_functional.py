"""Functions whose arguments need sorting out before they reach an op."""

from __future__ import annotations

from typing import Any

from . import _C
from ._tensor import Tensor


def broadcast_shapes(*shapes: Any) -> _C.Size:
    blanks = [_C.empty(shape, device="meta") for shape in ((), *shapes)]
    return _C.broadcast_tensors(blanks)[0].shape


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, (tuple, list)):
        dims_a, dims_b = dims
        return _C.internal.tensordot(a, b, dims_a, dims_b)
    return _C.internal.tensordot(a, b, dims)


def typename(obj: Any, /) -> str:
    if isinstance(obj, Tensor):
        return str(obj.type())
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)
