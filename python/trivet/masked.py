"""Reductions and normalizations that see only the elements where `mask` is true."""

# The functions shadow builtins here, such as `sum`.

from __future__ import annotations

import math
from typing import Any

from . import _C
from ._limits import iinfo
from ._tensor import Tensor

_Mask = Tensor | None
_DType = _C.dtype | None


def _filled(input: Tensor, mask: _Mask, neutral: float) -> Tensor:
    """An infinite `neutral` stands for that end of the dtype's range."""
    if mask is None:
        return input
    if math.isinf(neutral) and not (input.is_floating_point() or input.is_complex()):
        limits = (
            (0, 1) if input.dtype == _C.bool else (iinfo(input.dtype).min, iinfo(input.dtype).max)
        )
        neutral = limits[neutral > 0]
    return _C.where(mask.bool().expand(input.shape), input, input.new_full((), neutral))


def _dims(dim: Any) -> Any:
    return () if dim is None else dim


def _count(input: Tensor, dim: Any, keepdim: bool, mask: _Mask) -> Tensor:
    return sum(_C.ones_like(input, dtype=_C.int64), dim, keepdim=keepdim, mask=mask)


def sum(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _filled(input, mask, 0).sum(dim, bool(keepdim), dtype=dtype)


def prod(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    result = _filled(input, mask, 1)
    dims = [dim] if isinstance(dim, int) else dim or range(max(input.ndim, 1))
    for at in dims:
        result = result.prod(at, keepdim=True, dtype=dtype)
    return result if keepdim else result.squeeze(tuple(dims))


def cumsum(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


def cumprod(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


def amax(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _filled(input, mask, -math.inf).amax(_dims(dim), bool(keepdim)).to(dtype=dtype)


def amin(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _filled(input, mask, math.inf).amin(_dims(dim), bool(keepdim)).to(dtype=dtype)


def argmax(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    """As in PyTorch, the positions have the input's dtype unless another is given."""
    return _filled(input, mask, -math.inf).argmax(dim, bool(keepdim)).to(dtype or input.dtype)


def argmin(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _filled(input, mask, math.inf).argmin(dim, bool(keepdim)).to(dtype or input.dtype)


def mean(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    dtype = dtype or input.dtype
    if not (dtype.is_floating_point or dtype.is_complex):
        raise ValueError(f"masked.mean: the dtype must be floating point or complex, got {dtype}")
    total = sum(input, dim, keepdim=keepdim, dtype=dtype, mask=mask)
    return total / _count(input, dim, keepdim, mask)


def median(
    input: Tensor, dim: int = -1, *, keepdim: bool = False, dtype: _DType = None, mask: _Mask = None
) -> Tensor:
    dtype = dtype or input.dtype
    values = input.to(dtype if dtype.is_floating_point else _C.float64)
    result = _filled(values, mask, math.nan).nanmedian(dim, keepdim).values
    if not dtype.is_floating_point and result.isnan().any():
        raise ValueError(f"masked.median: a row that is all masked has no median in {dtype}")
    return result.to(dtype)


def logsumexp(
    input: Tensor,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _filled(input, mask, -math.inf).logsumexp(_dims(dim), keepdim).to(dtype or input.dtype)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: _DType = None,
    input_mask: _Mask = None,
    other_mask: _Mask = None,
) -> Tensor:
    terms = _filled(input, input_mask, -math.inf), _filled(other, other_mask, -math.inf)
    return _C.logaddexp(*terms).to(dtype or input.dtype)


def norm(
    input: Tensor,
    ord: float = 2.0,
    dim: Any = None,
    *,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    return _C.norm(_filled(input, mask, math.inf if ord < 0 else 0), ord, dim, bool(keepdim), dtype)


def _variance(input: Tensor, dim: Any, correction: float, keepdim: bool, mask: _Mask) -> Tensor:
    values = input.to(_C.promote_types(input.dtype, _C.float32))
    deviations = values - mean(values, dim, keepdim=True, mask=mask)
    squares = sum((deviations * deviations.conj()).real, dim, keepdim=keepdim, mask=mask)
    return squares / (_count(input, dim, keepdim, mask).to(squares.dtype) - correction).clamp(min=0)


def _correction(unbiased: bool | None, correction: float | None) -> float:
    if unbiased is not None and correction is not None:
        raise ValueError("give either unbiased or correction, not both")
    return unbiased is not False if correction is None else correction


def var(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    variance = _variance(input, dim, float(_correction(unbiased, correction)), keepdim, mask)
    return variance.to(dtype or _C.result_type(input, 1.0))


def std(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    variance = _variance(input, dim, float(_correction(unbiased, correction)), keepdim, mask)
    return variance.sqrt().to(dtype or _C.result_type(input, 1.0))


def softmax(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    return _filled(input, mask, -math.inf).softmax(dim, dtype)


def log_softmax(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    return _filled(input, mask, -math.inf).log_softmax(dim, dtype)


def softmin(input: Tensor, dim: int, *, dtype: _DType = None, mask: _Mask = None) -> Tensor:
    return _C.nn.softmin(_filled(input, mask, math.inf), dim, dtype)


def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: _DType = None,
    mask: _Mask = None,
) -> Tensor:
    lengths = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / lengths.clamp(min=eps)
