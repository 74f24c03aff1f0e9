"""Reading and writing chosen elements. Indices may be of any integer dtype."""

from __future__ import annotations

import builtins
import math
from typing import Any

import trivet
from trivet import _C

from . import _support

globals().update(_support.borrowed(_C, "argwhere masked_select where"))
select, nonzero = _C.where, trivet.nonzero


def masked_fill(input_x: Any, mask: Any, value: Any) -> Any:
    """`input_x` and the mask broadcast against each other."""
    return _C.where(mask, value, input_x).to(input_x.dtype)


def slice(input_x: Any, begin: Any, size: Any) -> Any:
    """A size of -1 reaches the end."""
    pairs = zip(_support.numbers(begin), _support.numbers(size), strict=True)
    for dim, (start, length) in enumerate(pairs):
        length = input_x.shape[dim] - start if length == -1 else length
        input_x = _C.narrow(input_x, dim, start, length)
    return input_x


def strided_slice(
    input_x: Any,
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    """A subscript written out. Bit i of a mask is about its item i."""

    def item(bit: int, start: int, stop: int, step: int) -> Any:
        if ellipsis_mask & bit:
            return ...
        if new_axis_mask & bit:
            return None
        if shrink_axis_mask & bit:
            return start
        bounds = None if begin_mask & bit else start, None if end_mask & bit else stop
        return builtins.slice(*bounds, step)

    triples = zip(*map(_support.numbers, (begin, end, strides)), strict=True)
    return input_x[tuple(item(1 << i, *triple) for i, triple in enumerate(triples))]


def gather(input_params: Any, input_indices: Any, axis: Any, batch_dims: int = 0) -> Any:
    """Replaces the dim `axis` by those of the indices, of which `batch_dims` are shared."""
    indices, shape = trivet.as_tensor(input_indices), input_params.shape
    axis = range(len(shape))[_support.number(axis)]
    if batch_dims == 0:
        return input_params[(*[builtins.slice(None)] * axis, indices.long())]
    batch, picked = shape[:batch_dims], indices.shape[batch_dims:]
    source = _C.reshape(input_params, (*shape[: axis + 1], -1))
    indices = _C.reshape(indices.long(), (*batch, *[1] * (axis - batch_dims), math.prod(picked), 1))
    result = _C.take_along_dim(source, indices, axis)
    return _C.reshape(result, (*shape[:axis], *picked, *shape[axis + 1 :]))


def gather_elements(input: Any, dim: int, index: Any) -> Any:
    return _C.gather(input, dim, index.long())


gather_d = gather_elements


def _coordinates(indices: Any) -> Any:
    return _C.unbind(indices.long(), -1)


def gather_nd(input_x: Any, indices: Any) -> Any:
    return input_x[_coordinates(indices)]


def index_select(input: Any, axis: int, index: Any) -> Any:
    return _C.index_select(input, axis, index.long())


def index_fill(x: Any, axis: int, index: Any, value: Any) -> Any:
    return _C.index_fill(x, _support.number(axis), index.long(), value)


def scatter(input: Any, axis: int, index: Any, src: Any) -> Any:
    return _C.scatter(input, axis, index.long(), src)


def tensor_scatter_elements(
    input_x: Any, indices: Any, updates: Any, axis: int = 0, reduction: str = "none"
) -> Any:
    if reduction not in ("none", "add"):
        raise ValueError(f"the reduction must be 'none' or 'add', got {reduction!r}")
    write = _C.scatter if reduction == "none" else _C.scatter_add
    return write(input_x, axis, indices.long(), updates)


def tensor_scatter_update(input_x: Any, indices: Any, updates: Any) -> Any:
    return _C.index_put(input_x, _coordinates(indices), updates)


def tensor_scatter_add(input_x: Any, indices: Any, updates: Any) -> Any:
    return _C.index_put(input_x, _coordinates(indices), updates, True)


def tensor_scatter_sub(input_x: Any, indices: Any, updates: Any) -> Any:
    return tensor_scatter_add(input_x, indices, -updates)


def scatter_nd(indices: Any, updates: Any, shape: Any) -> Any:
    return tensor_scatter_add(updates.new_zeros(_support.numbers(shape)), indices, updates)


def unsorted_segment_sum(input_x: Any, segment_ids: Any, num_segments: Any) -> Any:
    """Rows with a negative id are left out."""
    count = _support.number(num_segments)
    sums = input_x.new_zeros((count + 1, *input_x.shape[segment_ids.ndim :]))
    ids = _C.where(segment_ids < 0, count, segment_ids.long())
    return _C.index_put(sums, [ids], input_x, True)[:count]


def _segment_extremes(kind: str, neutral: str) -> _support.Function:
    def function(x: Any, segment_ids: Any, num_segments: Any) -> Any:
        """An empty segment has the dtype's limit. Rows with a negative id are left out."""
        count = _support.number(num_segments)
        limits = (trivet.finfo if x.is_floating_point() else trivet.iinfo)(x.dtype)
        start = x.new_full((count + 1, *x.shape[1:]), getattr(limits, neutral))
        ids = _C.where(segment_ids < 0, count, segment_ids.long())
        places = _C.reshape(ids, (-1, *[1] * (x.ndim - 1))).expand_as(x)
        return _C.scatter_reduce(start, 0, places, x, kind)[:count]

    return function


unsorted_segment_max = _segment_extremes("amax", neutral="min")
unsorted_segment_min = _segment_extremes("amin", neutral="max")


# These change their first argument, outside the tape, and return it.


def _changing(change: _support.Function) -> _support.Function:
    def function(variable: Any, *args: Any, **kwargs: Any) -> Any:
        with trivet.no_grad():
            change(variable, *args, **kwargs)
        return variable

    return function


index_add = _changing(lambda x, indices, y, axis: x.index_add_(axis, indices.long(), y))
assign = _changing(lambda x, value: x.copy_(_support.like(value, x)))
assign_add = _changing(lambda x, value: x.add_(value))
assign_sub = _changing(lambda x, value: x.sub_(value))
scatter_update = _changing(lambda x, rows, new: x.index_put_([rows.long()], new))
scatter_add = _changing(lambda x, rows, new: x.index_put_([rows.long()], new, True))
scatter_sub = _changing(lambda x, rows, new: scatter_add(x, rows, -new))
scatter_nd_update = _changing(lambda x, at, new: x.index_put_(_coordinates(at), new))
scatter_nd_add = _changing(lambda x, at, new: x.index_put_(_coordinates(at), new, True))
scatter_nd_sub = _changing(lambda x, at, new: scatter_nd_add(x, at, -new))
