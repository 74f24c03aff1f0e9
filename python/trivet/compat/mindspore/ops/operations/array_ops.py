"""The primitives that rearrange and select."""

from __future__ import annotations

from typing import Any

from trivet import _C

from ... import _checks, _windows
from .. import _arrays, _creation, _indexing, _support
from ..primitive import _primitive


@_primitive
def Squeeze(x: Any, *, axis: Any = ()) -> Any:
    return _arrays.squeeze(x, axis)


@_primitive
def Concat(tensors: Any, *, axis: int = 0) -> Any:
    return _C.cat(tensors, axis)


@_primitive
def Stack(tensors: Any, *, axis: int = 0) -> Any:
    return _C.stack(tensors, axis)


@_primitive
def Unstack(x: Any, *, axis: int = 0, num: int | None = None) -> Any:
    return _C.unbind(x, axis)


@_primitive
def Split(x: Any, *, axis: int = 0, output_num: int = 1) -> Any:
    if x.shape[axis] % output_num:
        raise ValueError(f"Split: {output_num} must divide axis {axis} of the shape {x.shape}")
    return _C.tensor_split(x, output_num, axis)


@_primitive
def BroadcastTo(x: Any, *, shape: Any) -> Any:
    return _arrays.broadcast_to(x, shape)


@_primitive
def ReverseV2(x: Any, *, axis: Any) -> Any:
    return _C.flip(x, axis)


@_primitive
def Tril(x: Any, *, diagonal: int = 0) -> Any:
    return _C.tril(x, diagonal)


@_primitive
def Triu(x: Any, *, diagonal: int = 0) -> Any:
    return _C.triu(x, diagonal)


@_primitive
def Meshgrid(tensors: Any, *, indexing: str = "xy") -> Any:
    return _C.meshgrid(tensors, indexing=indexing)


@_primitive
def StridedSlice(
    x: Any,
    begin: Any,
    end: Any,
    strides: Any,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return _indexing.strided_slice(x, begin, end, strides, *masks)


@_primitive
def Gather(x: Any, indices: Any, axis: Any, *, batch_dims: int = 0) -> Any:
    return _indexing.gather(x, indices, axis, batch_dims)


@_primitive
def OneHot(indices: Any, depth: Any, on_value: Any, off_value: Any, *, axis: int = -1) -> Any:
    return _creation.one_hot(indices, depth, on_value, off_value, axis)


@_primitive
def FillV2(shape: Any, value: Any) -> Any:
    return _creation.fill(value.dtype, shape, value)


@_primitive
def Pad(x: Any, *, paddings: Any) -> Any:
    return _windows.pad_sides(x, list(paddings))


@_primitive
def MirrorPad(x: Any, paddings: Any, *, mode: str = "REFLECT") -> Any:
    """REFLECT mirrors about the edge element, and SYMMETRIC repeats it."""
    edge = int(_checks.one_of(mode, "MirrorPad: mode", ("REFLECT", "SYMMETRIC")) == "REFLECT")
    for dim, (before, after) in enumerate(_support.numbers(paddings)):
        if before or after:
            head = _C.narrow(x, dim, edge, before)
            tail = _C.narrow(x, dim, x.shape[dim] - edge - after, after)
            x = _C.cat([_C.flip(head, [dim]), x, _C.flip(tail, [dim])], dim)
    return x


@_primitive
def DepthToSpace(x: Any, *, block_size: int) -> Any:
    """Unlike `pixel_shuffle`, it reads the channels with the place in the block first."""
    return _C.pixel_shuffle(_C.channel_shuffle(x, block_size**2), block_size)


@_primitive
def SpaceToDepth(x: Any, *, block_size: int) -> Any:
    return _C.channel_shuffle(_C.pixel_unshuffle(x, block_size), x.shape[1])


@_primitive
def Print(*values: Any) -> None:
    print(*values, sep="\n")


Pack, Unpack = Stack, Unstack  # their names in MindSpore 1
