"""Shapes, dtypes and rearrangements."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ..common.tensor import Tensor, is_tensor, map_tensors  # noqa: F401
from . import _support

globals().update(
    _support.borrowed(
        _C,
        """atleast_1d atleast_2d atleast_3d block_diag cat chunk column_stack concat diag_embed
        diagflat diagonal dstack flip fliplr flipud hsplit hstack moveaxis movedim narrow numel
        ravel roll rot90 split stack swapaxes swapdims t tril triu unbind unsqueeze vsplit
        vstack""",
    )
)
size, deepcopy, unstack = _C.numel, _C.clone, _C.unbind


def shape(input_x: Any) -> tuple[int, ...]:
    return tuple(input_x.shape)


def dyn_shape(input_x: Any) -> Any:
    return _C.internal.shape_as_tensor(input_x)


def rank(input_x: Any) -> int:
    return int(input_x.ndim)


def dtype(x: Any) -> Any:
    return x.dtype


def cast(input: Any, dtype: Any) -> Any:
    return input.to(dtype) if isinstance(input, trivet.Tensor) else Tensor(input, dtype)


def identity(x: Any) -> Any:
    """Training cells pass it a tuple of gradients, in the place of a reducer."""
    return map_tensors(_C.internal.alias, x)


def reshape(input: Any, shape: Any) -> Any:
    return _C.reshape(input, _support.numbers(shape))


def transpose(input: Any, dims: Any = None, *, input_perm: Any = None) -> Any:
    return _C.permute(input, _support.numbers(input_perm if dims is None else dims))


def permute(input: Any, axis: Any) -> Any:
    return transpose(input, axis)


def flatten(input: Any, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Any:
    """Keeps the batch dim, unless it is the only one."""
    start_dim = 0 if input.ndim <= 1 else start_dim
    return Tensor.flatten(input, order=order, start_dim=start_dim, end_dim=end_dim)


def squeeze(input: Any, axis: Any = None) -> Any:
    return Tensor.squeeze(input, axis=axis)


def expand_dims(input_x: Any, axis: int) -> Any:
    return _C.unsqueeze(input_x, _support.number(axis))


def tensor_split(input: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    return _C.tensor_split(input, indices_or_sections, axis)


def tile(input: Any, dims: Any) -> Any:
    return _C.tile(input, _support.numbers(dims))


def broadcast_to(input: Any, shape: Any) -> Any:
    return _C.broadcast_to(input, _support.numbers(shape))


def repeat_interleave(input: Any, repeats: Any, axis: int | None = None) -> Any:
    if isinstance(repeats, (tuple, list)):
        repeats = _C.tensor(repeats, device=input.device)
    return _C.repeat_interleave(input, repeats, axis)


def repeat_elements(x: Any, rep: int, axis: int = 0) -> Any:
    return _C.repeat_interleave(x, rep, axis)


def reverse(x: Any, axis: Any) -> Any:
    return _C.flip(x, axis)


def diag(input: Any) -> Any:
    """Has the dims of `input` twice, with its elements where both sets of indices agree."""
    return _C.reshape(_C.diagflat(input), (*input.shape, *input.shape))


def meshgrid(*inputs: Any, indexing: str = "xy") -> Any:
    return _C.meshgrid(inputs, indexing=indexing)


def pad(input_x: Any, padding: Any, mode: str = "constant", value: Any = None) -> Any:
    return _C.nn.pad(input_x, _support.numbers(padding), mode, _support.number(value))
