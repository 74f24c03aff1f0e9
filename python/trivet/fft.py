"""Discrete Fourier transforms. NumPy's pocketfft computes them on the host, one dim at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _C
from ._autocast import in_float32
from ._host import on_host
from ._python_ops import python_op
from ._tensor import Tensor
from .autograd import Function

_Dims = Sequence[int] | int | None
# The norm that scales the opposite direction alike.
_MIRRORED = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _resized(x: Tensor, dim: int, length: int) -> Tensor:
    missing = length - x.shape[dim]
    if missing <= 0:
        return x.narrow(dim, 0, length) if missing else x
    return _C.cat([x, x.new_zeros((*x.shape[:dim], missing, *x.shape[dim + 1 :]))], dim)


class Fft(Function):
    """One of NumPy's fft, ifft, rfft and irfft. Each is linear, so its gradient is its adjoint."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kind: str, length: int, dim: int, norm: str) -> Tensor:
        ctx.settings = kind, length, dim, norm
        return on_host(f"fft.{kind}", getattr(np.fft, kind), x, n=length, axis=dim, norm=norm)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None, None]:
        kind, length, dim, norm = ctx.settings
        if kind == "rfft":
            grad = _resized(grad, dim, length)
        adjoint = {"fft": "ifft", "ifft": "fft", "rfft": "ifft", "irfft": "rfft"}[kind]
        result = Fft.apply(grad, adjoint, length, dim, _MIRRORED[norm])
        if kind == "irfft":  # each inner frequency also stood for its mirror image
            frequency = _C.arange(length // 2 + 1, device=grad.device)
            counts = 1 + ((frequency > 0) & (2 * frequency < length))
            result = result * counts.view(-1, *[1] * (grad.ndim - dim - 1))
        return result.real if kind == "rfft" else result, None, None, None, None


def _along(x: Tensor, kind: str, length: int, dim: int, norm: str) -> Tensor:
    x = _resized(x, dim, length // 2 + 1 if kind == "irfft" else length)
    return Fft.apply(x if kind == "rfft" else x.to(x.dtype.to_complex()), kind, length, dim, norm)


def _require(condition: object, name: str, message: str) -> None:
    if not condition:
        raise RuntimeError(f"fft.{name}: {message}")


def _as_list(numbers: Any) -> list[int]:
    return [operator.index(x) for x in (numbers if isinstance(numbers, Sequence) else [numbers])]


def _plan(name: str, x: Tensor, s: _Dims, dim: _Dims, is_halved: bool) -> list[tuple[int, int]]:
    """The length and the dim of each transform. With `is_halved`, the last has half a spectrum."""
    count = x.ndim if s is None else len(_as_list(s))
    _require(dim is not None or count <= x.ndim, name, f"got {count} sizes for {x.ndim} dims")
    dims = list(range(-count, 0)) if dim is None else _as_list(dim)
    sizes = [x.size(at) for at in dims]
    dims = [at % x.ndim for at in dims]
    _require(len(set(dims)) == len(dims), name, f"dims must be unique, got {dim}")
    if is_halved and sizes:
        sizes[-1] = 2 * (sizes[-1] - 1)
    wanted = sizes if s is None else _as_list(s)
    _require(len(wanted) == len(dims), name, f"s and dim must be as long, got {s} and {dim}")
    lengths = [own if given == -1 else given for given, own in zip(wanted, sizes, strict=True)]
    _require(min(lengths, default=1) > 0, name, f"there must be data points, got sizes {lengths}")
    return list(zip(lengths, dims, strict=True))


def _transform(name: str, kind: str, x: Tensor, s: _Dims, dim: _Dims, norm: str | None) -> Tensor:
    norm = "backward" if norm is None else norm
    _require(norm in _MIRRORED, name, f"norm must be one of {tuple(_MIRRORED)}, got {norm!r}")
    if kind == "hfft":
        return _transform(name, "irfft", x.conj(), s, dim, _MIRRORED[norm])
    if kind == "ihfft":
        return _transform(name, "rfft", x, s, dim, _MIRRORED[norm]).conj()
    _require(kind != "rfft" or not x.is_complex(), name, f"expected a real input, got {x.dtype}")
    x = x.to(_C.result_type(x, 1.0))
    _require(x.element_size() > 2, name, f"{x.dtype} is too coarse: convert it to float32")
    steps = _plan(name, x, s, dim, is_halved=kind == "irfft")
    if not steps:
        _require(kind in ("fft", "ifft"), name, "there must be a dim to transform")
        return x.to(x.dtype.to_complex(), copy=True)
    # The last dim is the one that is halved, so it is nearest to the real side.
    if kind == "rfft":
        x = _along(x, kind, *steps.pop(), norm)
    for step in steps[:-1] if kind == "irfft" else steps:
        x = _along(x, kind.replace("r", ""), *step, norm)
    return _along(x, kind, *steps[-1], norm) if kind == "irfft" else x


def _family(kind: str) -> list[Callable[..., Tensor]]:
    """The transform of one dim, of two and of any number."""

    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        _require(n is None or n > 0, kind, f"there must be data points, got n={n}")
        return _transform(kind, kind, input, n, dim, norm)

    def two(
        input: Tensor, s: _Dims = None, dim: _Dims = (-2, -1), norm: str | None = None
    ) -> Tensor:
        return _transform(f"{kind}2", kind, input, s, dim, norm)

    def many(input: Tensor, s: _Dims = None, dim: _Dims = None, norm: str | None = None) -> Tensor:
        return _transform(f"{kind}n", kind, input, s, dim, norm)

    functions: dict[str, Callable[..., Tensor]] = {"": one, "2": two, "n": many}
    for suffix, function in functions.items():
        function.__name__ = function.__qualname__ = kind + suffix
    return [python_op(in_float32(function)) for function in functions.values()]


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")


def _frequencies(steps: Tensor, span: float, dtype: _C.dtype | None, requires_grad: bool) -> Tensor:
    return (steps.to(dtype or _C.get_default_dtype()) / span).requires_grad_(requires_grad)


@python_op
def fftfreq(
    n: int, d: float = 1.0, *, dtype: Any = None, requires_grad: bool = False, **place: Any
) -> Tensor:
    steps = ifftshift(_C.arange(n, **place) - n // 2)
    return _frequencies(steps, n * d, dtype, requires_grad)


@python_op
def rfftfreq(
    n: int, d: float = 1.0, *, dtype: Any = None, requires_grad: bool = False, **place: Any
) -> Tensor:
    return _frequencies(_C.arange(n // 2 + 1, **place), n * d, dtype, requires_grad)


def _shifted(x: Tensor, dim: _Dims, direction: int) -> Tensor:
    dims = list(range(x.ndim)) if dim is None else _as_list(dim)
    return x.roll([direction * (x.size(at) // 2) for at in dims], dims) if dims else x.clone()


@python_op
def fftshift(input: Tensor, dim: _Dims = None) -> Tensor:
    return _shifted(input, dim, 1)


@python_op
def ifftshift(input: Tensor, dim: _Dims = None) -> Tensor:
    return _shifted(input, dim, -1)
