"""This thread's autocast settings, under all of PyTorch's names for them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _C
from ._C import clear_autocast_cache as clear_autocast_cache
from ._C import set_autocast_cache_enabled as set_autocast_cache_enabled
from ._tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    return _C.is_autocast_enabled(device_type)


def set_autocast_enabled(device_type: str | bool = "cuda", enabled: bool | None = None) -> None:
    """The older form has no device, and means CUDA."""
    if isinstance(device_type, bool):
        enabled = device_type
        device_type = "cuda"
    if enabled is None:
        raise TypeError("set_autocast_enabled: `enabled` is missing")
    _C.set_autocast_enabled(device_type, enabled)


def get_autocast_dtype(device_type: str) -> _C.dtype:
    return _C.get_autocast_dtype(device_type)


def set_autocast_dtype(device_type: str, dtype: _C.dtype) -> None:
    if not dtype.is_floating_point:
        raise ValueError(f"set_autocast_dtype: expected a floating dtype, got {dtype}")
    _C.set_autocast_dtype(device_type, dtype)


def is_autocast_cache_enabled() -> bool:
    return _C.autocast_state().caches_weights


is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")
set_autocast_cpu_enabled = functools.partial(set_autocast_enabled, "cpu")
get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")
set_autocast_cpu_dtype = functools.partial(set_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(get_autocast_dtype, "cuda")
set_autocast_gpu_dtype = functools.partial(set_autocast_dtype, "cuda")


class Resumed:
    """Runs a block under settings that were taken earlier."""

    def __init__(self, state: _C.AutocastState) -> None:
        self._state = state

    def __enter__(self) -> None:
        self._before = _C.autocast_state()
        _C.restore_autocast(self._state)

    def __exit__(self, *exception: object) -> None:
        _C.restore_autocast(self._before)


def cast_eligible(value: Any, device_type: str, dtype: _C.dtype) -> Any:
    """Casts the tensors that autocast may change, inside lists, tuples and dicts too."""
    if isinstance(value, Tensor):
        is_there = value.device.type == _C.resolve_device(device_type).type
        is_eligible = is_there and value.is_floating_point() and value.dtype != _C.float64
        return value.to(dtype) if is_eligible else value
    if isinstance(value, dict):
        return {key: cast_eligible(item, device_type, dtype) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [cast_eligible(item, device_type, dtype) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value


def call_in_dtype(
    device_type: str, dtype: _C.dtype, function: Callable[..., Any], *call: Any
) -> Any:
    """Calls `function` on the cast `(args, kwargs)`, with autocast off."""
    args, kwargs = cast_eligible(call, device_type, dtype)
    with Resumed(_C.autocast_state()):
        _C.set_autocast_enabled(device_type, False)
        return function(*args, **kwargs)


def in_float32(function: _Function) -> _Function:
    """The trait `autocast(float32)`, for an op that is written in Python."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        tensor = next((x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)), None)
        if tensor is None or not _C.is_autocast_enabled(tensor.device):
            return function(*args, **kwargs)
        return call_in_dtype(tensor.device.type, _C.float32, function, args, kwargs)

    return cast(_Function, call)
