"""Reductions, scans and orderings. No axis, like the empty tuple, means all of them."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from . import _support

globals().update(
    _support.borrowed(
        _C, "argmax bincount cummax cummin diff histc logcumsumexp msort nanmean searchsorted"
    )
)
norm, vector_norm = _support.from_linalg("norm"), _support.from_linalg("vector_norm")
matrix_norm = _support.from_linalg("matrix_norm")


def _dims(axis: Any) -> Any:
    dims = _support.numbers(axis)
    return None if dims == [] else dims


def sum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return _C.sum(input, _dims(dim), keepdim, dtype=dtype)


def nansum(input: Any, axis: Any = None, keepdims: bool = False, *, dtype: Any = None) -> Any:
    return _C.nansum(input, _dims(axis), keepdims, dtype=dtype)


def reduce_sum(x: Any, axis: Any = None, keep_dims: bool = False) -> Any:
    """Unlike `sum`, it keeps the dtype."""
    return _C.sum(x, _dims(axis), keep_dims, dtype=x.dtype)


def mean(x: Any, axis: Any = None, keep_dims: bool = False) -> Any:
    if x.is_floating_point() or x.is_complex():
        return _C.mean(x, _dims(axis), keep_dims)
    return _C.mean(x, _dims(axis), keep_dims, dtype=_C.float64).to(x.dtype)


def prod(input: Any, axis: Any = None, keep_dims: bool = False, dtype: Any = None) -> Any:
    dims = _dims(axis)
    dims = range(input.ndim) if dims is None else [dims] if isinstance(dims, int) else dims
    result = input.to(dtype or input.dtype)
    for dim in dims:
        result = _C.prod(result, dim, True, dtype=result.dtype)
    return result if keep_dims else _C.squeeze(result, list(dims))


def all(input: Any, axis: Any = None, keep_dims: bool = False) -> Any:
    return _C.all(input.bool(), _dims(axis), keep_dims)


def any(input: Any, axis: Any = None, keep_dims: bool = False) -> Any:
    return _C.any(input.bool(), _dims(axis), keep_dims)


def count_nonzero(x: Any, axis: Any = (), keep_dims: bool = False, dtype: Any = _C.int32) -> Any:
    return _C.sum(x != 0, _dims(axis), keep_dims, dtype=dtype)


def logsumexp(*args: Any, **kwargs: Any) -> Any:
    if "keep_dims" in kwargs:
        kwargs["keepdim"] = kwargs.pop("keep_dims")
    return _C.logsumexp(*args, **kwargs)


def _candidates(input: Any, initial: Any, where: Any, better: _support.Function) -> Any:
    if initial is None:
        if where is not None:
            raise ValueError("a reduction with `where` needs `initial` too")
        return input
    input = input if where is None else _C.where(where, input, initial)
    return better(input, _support.like(initial, input))


def _extreme_values(reduce: _support.Function, better: _support.Function) -> _support.Function:
    def function(
        input: Any,
        axis: Any = None,
        keepdims: bool = False,
        *,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        dims = () if axis is None else _support.numbers(axis)
        return reduce(_candidates(input, initial, where, better), dims, keepdims)

    return function


def _extremes_with_indices(reduce: _support.Function) -> _support.Function:
    def function(
        input: Any,
        axis: int | None = None,
        keepdims: bool = False,
        *,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        input = _candidates(input, initial, where, reduce)
        if axis is None:  # MindSpore's index is then always 0
            return reduce(input), _C.zeros_like(reduce(input), dtype=_C.int64)
        return tuple(reduce(input, axis, keepdims))

    return function


amax, amin = _extreme_values(_C.amax, _C.maximum), _extreme_values(_C.amin, _C.minimum)
max, min = _extremes_with_indices(_C.max), _extremes_with_indices(_C.min)
reduce_mean, reduce_prod, reduce_max, reduce_min = mean, prod, amax, amin


def aminmax(input: Any, *, axis: int | None = 0, keepdims: bool = False) -> Any:
    return amin(input, axis, keepdims), amax(input, axis, keepdims)


def bucketize(input: Any, boundaries: Any, *, right: bool = False) -> Any:
    edges = trivet.as_tensor(boundaries, device=input.device)
    return _C.bucketize(input, edges, right=right).int()


def argmin(input: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    return _C.argmin(input, axis, keepdims).int()


def median(input: Any, axis: int = -1, keepdims: bool = False) -> Any:
    return tuple(_C.median(input, axis, keepdims))


def _spread(op: _support.Function) -> _support.Function:
    def function(input: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        return op(input, _dims(axis), correction=int(ddof), keepdim=keepdims)

    return function


std, var = _spread(_C.std), _spread(_C.var)
std_mean, var_mean = _spread(_C.std_mean), _spread(_C.var_mean)


def cumsum(x: Any, axis: int, dtype: Any = None) -> Any:
    return _C.cumsum(x, _support.number(axis), dtype=dtype or x.dtype)


def cumprod(input: Any, dim: int, dtype: Any = None) -> Any:
    return _C.cumprod(input, _support.number(dim), dtype=dtype or input.dtype)


def sort(input_x: Any, axis: int = -1, descending: bool = False) -> Any:
    values, indices = _C.sort(input_x, axis, descending, stable=True)
    return values, indices.int()


def argsort(input: Any, axis: int = -1, descending: bool = False) -> Any:
    return sort(input, axis, descending)[1]


def topk(
    input: Any, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> Any:
    values, indices = _C.topk(input, _support.number(k), -1 if dim is None else dim, largest)
    return values, indices.int()


def top_k(input_x: Any, k: int, sorted: bool = True) -> Any:
    return topk(input_x, k)


def intopk(x1: Any, x2: Any, k: int) -> Any:
    """Whether each row's score for its class in `x2` is among its `k` highest."""
    return _C.sum(x1 > _C.gather(x1, 1, _C.unsqueeze(x2.long(), 1)), 1) < k


def unique(input: Any) -> Any:
    """The distinct elements in the order of their first appearance, and each element's index."""
    values, inverse, _ = _C.internal.unique(_C.ravel(input), None)
    places = _C.arange(input.numel(), device=input.device)
    blank = _C.zeros_like(values, dtype=_C.int64)
    order = _C.argsort(_C.scatter_reduce(blank, 0, inverse, places, "amin", include_self=False))
    indices = _C.argsort(order)[inverse]
    return values[order], indices if input.dtype == _C.int64 else indices.int()
