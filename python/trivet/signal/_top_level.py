"""The windows of `torch` itself, which are periodic by default and may be of any floating dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._tensor import Tensor
from . import windows


def _window(
    make: Callable[..., Tensor],
    length: int,
    periodic: bool,
    dtype: _C.dtype | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor:
    dtype = dtype or _C.get_default_dtype()
    if length < 0 or not dtype.is_floating_point:
        raise RuntimeError(
            "a window needs a length that is not negative and a floating-point dtype, "
            f"got {length} and {dtype}"
        )
    window = make(length, sym=not periodic, dtype=_C.promote_types(dtype, _C.float32), **options)
    return window.to(dtype).requires_grad_(requires_grad)


def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    return _window(windows.bartlett, window_length, periodic, **options)


def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    return _window(windows.blackman, window_length, periodic, **options)


def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    return _window(windows.hann, window_length, periodic, **options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    return _window(windows.general_cosine, window_length, periodic, a=[alpha, beta], **options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Tensor:
    return _window(windows.kaiser, window_length, periodic, beta=abs(beta), **options)
