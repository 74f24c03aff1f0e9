"""Windows of `M` samples. A periodic one, with `sym=False`, is one of `M + 1` less its last."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from .. import _C
from .._tensor import Tensor


def _window(
    name: str,
    M: int,
    sym: bool,
    shape: Callable[[Tensor, float], Tensor],
    dtype: _C.dtype | None = None,
    requires_grad: bool = False,
    **place: Any,
) -> Tensor:
    """`shape` takes each sample's distance from the middle, and that of the ends."""
    dtype = dtype or _C.get_default_dtype()
    if M < 0 or dtype not in (_C.float32, _C.float64):
        raise ValueError(
            f"{name}: expected a length that is not negative, and float32 or float64, "
            f"got {M} and {dtype}"
        )
    reach = (M - 1 if sym or M == 1 else M) / 2
    offsets = _C.arange(M, dtype=dtype, **place) - reach
    window = shape(offsets, reach) if M > 1 or name == "exponential" else _C.ones_like(offsets)
    return window.requires_grad_(requires_grad)


def general_cosine(M: int, *, a: Iterable[float], sym: bool = True, **options: Any) -> Tensor:
    if not isinstance(a, Iterable):
        raise TypeError(f"general_cosine: a must be a sequence of weights, got {type(a).__name__}")
    if not (weights := list(a)):
        raise ValueError("general_cosine: a must not be empty")

    def shape(x: Tensor, reach: float) -> Tensor:
        harmonics = _C.arange(len(weights), device=x.device) * x.unsqueeze(1) * (math.pi / reach)
        return (harmonics.cos() * x.new_tensor(weights)).sum(1)

    return _window("general_cosine", M, sym, shape, **options)


def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Any) -> Tensor:
    return general_cosine(M, a=[alpha, 1 - alpha], sym=sym, **options)


def hamming(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    return general_hamming(M, sym=sym, **options)


def hann(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    return general_hamming(M, alpha=0.5, sym=sym, **options)


def blackman(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    return general_cosine(M, a=[0.42, 0.5, 0.08], sym=sym, **options)


def nuttall(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    return general_cosine(M, a=[0.3635819, 0.4891775, 0.1365995, 0.0106411], sym=sym, **options)


def bartlett(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    return _window("bartlett", M, sym, lambda x, reach: 1 - x.abs() / reach, **options)


def cosine(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    def shape(x: Tensor, reach: float) -> Tensor:
        return (x * (math.pi / (2 * reach + 1))).cos()

    return _window("cosine", M, sym, shape, **options)


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Any
) -> Tensor:
    if tau <= 0 or (sym and center is not None):
        raise ValueError(
            "exponential: tau must be positive, and a symmetric window takes no center, "
            f"got {tau} and {center}"
        )

    def shape(x: Tensor, reach: float) -> Tensor:
        return ((x if center is None else x + (reach - center)).abs() / -tau).exp()

    return _window("exponential", M, sym, shape, **options)


def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Any) -> Tensor:
    if std <= 0:
        raise ValueError(f"gaussian: std must be positive, got {std}")
    return _window("gaussian", M, sym, lambda x, _: ((x / std).square() / -2).exp(), **options)


def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Any) -> Tensor:
    if beta < 0:
        raise ValueError(f"kaiser: beta must not be negative, got {beta}")

    def shape(x: Tensor, reach: float) -> Tensor:
        return (beta * (1 - (x / reach).square()).sqrt()).i0() / x.new_tensor(beta).i0()

    return _window("kaiser", M, sym, shape, **options)
