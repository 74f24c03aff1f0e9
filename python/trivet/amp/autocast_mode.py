"""Regions in which each op runs in the precision that suits it."""

from __future__ import annotations

import copy
import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .. import _C, cuda
from .._autocast import Resumed, call_in_dtype

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_autocast_available(device_type: str) -> bool:
    """Whether autocast has rules for this type of device, present or not."""
    return _C.device(device_type).type != "meta"


def _check_device_type(name: str, device_type: str) -> None:
    if not isinstance(device_type, str):
        raise ValueError(f"{name}: device_type must be a str like 'cpu', got {device_type!r}")
    if not is_autocast_available(device_type):
        raise RuntimeError(f"{name}: unsupported autocast device_type '{device_type}'")


def _obstacle(device_type: str, dtype: _C.dtype) -> str | None:
    if _C.device(device_type).type == "cpu":
        if dtype not in (_C.bfloat16, _C.float16):
            return f"CPU autocast supports bfloat16 and float16, got {dtype}"
    elif device_type.startswith("cuda") and not cuda.is_available():
        return "CUDA is not available"
    elif not dtype.is_floating_point:
        return f"autocast needs a floating dtype, got {dtype}"
    return None


class autocast:
    """A context manager and a decorator. It affects one thread, and one type of device."""

    def __init__(
        self,
        device_type: str,
        dtype: _C.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        _check_device_type("autocast", device_type)
        if dtype is not None and not isinstance(dtype, _C.dtype):
            raise TypeError(f"autocast: dtype must be a dtype, got {dtype!r}")
        self.device = device_type
        self.fast_dtype = dtype or _C.get_autocast_dtype(device_type)
        if enabled and (obstacle := _obstacle(device_type, self.fast_dtype)):
            warnings.warn(f"{obstacle}. Disabling autocast.", stacklevel=2)
            enabled = False
        self._enabled = bool(enabled)
        self._cache_enabled = cache_enabled
        self._outer_states: list[_C.AutocastState] = []

    def __enter__(self) -> autocast:
        self._outer_states.append(_C.autocast_state())
        _C.set_autocast_dtype(self.device, self.fast_dtype)
        _C.set_autocast_enabled(self.device, self._enabled)
        if self._cache_enabled is not None:
            _C.set_autocast_cache_enabled(bool(self._cache_enabled))
        return self

    def __exit__(self, *exception: object) -> None:
        _C.restore_autocast(self._outer_states.pop())

    def __call__(self, func: _Function) -> _Function:
        if not callable(func):
            raise TypeError(f"autocast decorates a callable, got {type(func).__name__}")

        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            own = copy.copy(self)  # threads may be in the function at once
            own._outer_states = []
            with own:
                return func(*args, **kwargs)

        return cast(_Function, call)


def custom_fwd(fwd: Any = None, *, device_type: str, cast_inputs: _C.dtype | None = None) -> Any:
    """Decorates a Function's `forward`, so that `custom_bwd` knows its precision.

    With `cast_inputs`, a call under autocast gets its arguments in that dtype, and autocast off.
    """
    _check_device_type("custom_fwd", device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def remember_and_run(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        ctx._autocast_state = _C.autocast_state()
        return fwd(ctx, *args, **kwargs)

    @functools.wraps(fwd)
    def forward(*args: Any, **kwargs: Any) -> Any:
        if cast_inputs is not None and _C.is_autocast_enabled(device_type):
            return call_in_dtype(device_type, cast_inputs, remember_and_run, args, kwargs)
        return remember_and_run(*args, **kwargs)

    return forward


def custom_bwd(bwd: Any = None, *, device_type: str) -> Any:
    """Decorates a Function's `backward`, which then runs in the precision of its `forward`."""
    _check_device_type("custom_bwd", device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *gradients: Any) -> Any:
        if not hasattr(ctx, "_autocast_state"):
            raise AttributeError("custom_bwd: decorate the Function's forward with custom_fwd too")
        with Resumed(ctx._autocast_state):
            return bwd(ctx, *gradients)

    return backward
