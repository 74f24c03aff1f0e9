"""Tensors that share their data where they can."""

from __future__ import annotations

from typing import Any, TypeGuard

from . import _C
from ._tensor import Tensor


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    return isinstance(obj, Tensor)


def is_storage(obj: object) -> bool:
    from .storage import TypedStorage

    return isinstance(obj, (_C.UntypedStorage, TypedStorage))


def as_tensor(data: Any, dtype: _C.dtype | None = None, device: Any = None) -> Tensor:
    if _C.is_ndarray(data):
        data, device = _C.from_numpy(data), _C.get_default_device() if device is None else device
    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    return _C.tensor(data, dtype=dtype, device=device)


def frombuffer(
    buffer: Any, *, dtype: _C.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    return _C.from_buffer(buffer, dtype, int(count), int(offset)).requires_grad_(requires_grad)


def from_file(
    filename: str,
    shared: bool | None = None,
    size: int | None = 0,
    *,
    dtype: _C.dtype | None = None,
    device: Any = None,
) -> Tensor:
    """Maps `size` elements of a file. If `shared`, writes reach the file."""
    if device is not None and _C.device(device).type != "cpu":
        raise RuntimeError(f"from_file: a file can be mapped only on the CPU, got {device}")
    dtype = dtype or _C.get_default_dtype()
    storage = _C.UntypedStorage.from_file(filename, bool(shared), (size or 0) * dtype.itemsize)
    return storage._as_tensor(dtype)


def _shared(obj: Any, dtype: _C.dtype | None) -> Tensor | None:
    if isinstance(obj, Tensor):
        return obj
    if isinstance(obj, _C.UntypedStorage):
        return obj._as_tensor(dtype or _C.get_default_dtype())
    if _C.is_ndarray(obj):
        return _C.from_numpy(obj)
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        return _C.from_dlpack(obj)
    if hasattr(obj, "__array_interface__"):  # a NumPy scalar, whose buffer is not its meaning
        return None
    try:
        view = memoryview(obj)
    except TypeError:
        return None
    return frombuffer(view, dtype=dtype or _C.get_default_dtype())


def asarray(
    obj: Any,
    *,
    dtype: _C.dtype | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    source = _shared(obj, dtype)
    if source is None:
        result = _C.tensor(obj, dtype=dtype, device=device)
    else:
        result = source.to(device=device, dtype=dtype, copy=bool(copy))
    if copy is False and result is not source:
        raise ValueError("asarray: copy=False, but the result cannot share the object's memory")
    if requires_grad is None:
        return result
    return result.requires_grad_() if requires_grad else result.detach()
