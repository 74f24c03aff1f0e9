"""NumPy's functions on tensors. What it makes has 32 bits unless told otherwise."""

# ruff: noqa: F401

from __future__ import annotations

from math import e, inf, nan, pi
from typing import Any

from trivet import _C, _lazy

from . import ops
from .common.dtype import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    uint8,
)
from .common.tensor import Tensor, is_tensor
from .ops import _support

globals().update(
    _support.borrowed(
        ops,
        """abs absolute add amax amin arccos arccosh arcsin arcsinh arctan arctan2 arctanh
        atleast_1d atleast_2d atleast_3d broadcast_to ceil column_stack copysign cos cosh deg2rad
        diff divide dot dstack equal exp exp2 expand_dims expm1 floor floor_divide fmod greater
        greater_equal hstack hypot inner isclose isfinite isinf isnan kron less less_equal log log10
        log1p log2 logaddexp logical_and logical_not logical_or logical_xor matmul maximum meshgrid
        minimum moveaxis multiply negative not_equal ones_like outer rad2deg ravel reciprocal
        remainder reshape sign sin sinh sqrt square squeeze stack std subtract swapaxes tan tanh
        true_divide trunc var vstack where zeros_like fliplr flipud""",
    ),
)
ndarray, newaxis = Tensor, None
concatenate, power, mod, clip, repeat = (
    _C.cat,
    _C.pow,
    _C.remainder,
    _C.clamp,
    ops.repeat_interleave,
)
max, min, argmin, diag = ops.amax, ops.amin, _C.argmin, _C.diag

_NARROWED = {int64: int32, float64: float32, int: int32, float: float32}


def _dtype(given: Any) -> Any:
    return _NARROWED[given] if given in (int, float) else pytype_to_dtype(given)


def _narrowed(made: Any, dtype: Any) -> Any:
    return made.to(_NARROWED.get(made.dtype, made.dtype) if dtype is None else _dtype(dtype))


def asarray(a: Any, dtype: Any = None) -> Any:
    if is_tensor(a):
        return a.to(_dtype(dtype or a.dtype))
    return _narrowed(Tensor(a, dtype and _dtype(dtype)), dtype)


def array(obj: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Any:
    result = asarray(obj, dtype)
    result = result[(None,) * (ndmin - result.ndim)]
    return result.clone() if copy else result


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    value = asarray(fill_value, dtype)
    return ops.fill(value.dtype, shape, value)


def zeros(shape: Any, dtype: Any = float32) -> Any:
    return ops.zeros(shape, _dtype(dtype))


def ones(shape: Any, dtype: Any = float32) -> Any:
    return ops.ones(shape, _dtype(dtype))


empty, empty_like = zeros, ops.zeros_like


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return full(a.shape, fill_value, dtype or a.dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float32) -> Any:
    return tril(triu(ones((N, N if M is None else M), dtype), k), k)


def identity(n: int, dtype: Any = float32) -> Any:
    return eye(n, dtype=dtype)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    return _narrowed(ops.arange(start, stop, 1 if step is None else step), dtype)


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Any:
    return _narrowed(ops.linspace(start, stop, num + (not endpoint))[:num], dtype)


def rand(*shape: Any, dtype: Any = float32) -> Any:
    return ops.rand(*shape, dtype=_dtype(dtype))


def randn(*shape: Any, dtype: Any = float32) -> Any:
    return ops.randn(*shape, dtype=_dtype(dtype))


def sum(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    return ops.sum(a, axis, keepdims, dtype=dtype)


def mean(a: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Any:
    return ops.mean(a.to(dtype or _C.result_type(a, 1.0)), axis, keepdims)


def argmax(a: Any, axis: Any = None) -> Any:
    return Tensor.argmax(a, axis)


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return Tensor.cumsum(a, axis, dtype)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return ops.cumprod(a.ravel(), 0, dtype) if axis is None else ops.cumprod(a, axis, dtype)


def count_nonzero(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return ops.count_nonzero(x, axis, keepdims)


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return _C.cat([arr.ravel(), values.ravel()]) if axis is None else _C.cat([arr, values], axis)


def take_along_axis(arr: Any, indices: Any, axis: Any) -> Any:
    return _C.take_along_dim(arr, indices.long(), axis)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    return ops.tensor_dot(a, b, axes)


def around(a: Any, decimals: int = 0) -> Any:
    return _C.round(a, decimals=decimals)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return Tensor.diagonal(a, offset, axis1, axis2)


def take(a: Any, indices: Any, axis: Any = None, mode: str = "clip") -> Any:
    return Tensor.take(a, indices, axis, mode)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return ops.norm(x, ord, axis, keepdims)


def transpose(a: Any, axes: Any = None) -> Any:
    return Tensor.transpose(a, axes or ())


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    if isinstance(indices_or_sections, int):
        return list(ops.Split(axis, indices_or_sections)(x))
    return array_split(x, indices_or_sections, axis)


def array_split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    return list(_C.tensor_split(x, indices_or_sections, axis))


def tile(a: Any, reps: Any) -> Any:
    return _C.tile(a, [reps] if isinstance(reps, int) else reps)


def flip(m: Any, axis: Any = None) -> Any:
    dims = range(m.ndim) if axis is None else [axis] if isinstance(axis, int) else axis
    return _C.flip(m, list(dims))


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    return _C.roll(a, shift, () if axis is None else axis)


def tril(m: Any, k: int = 0) -> Any:
    return _C.tril(m, k)


def triu(m: Any, k: int = 0) -> Any:
    return _C.triu(m, k)


def pad(arr: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    sides = _C.tensor(pad_width, device="cpu").broadcast_to(arr.ndim, 2).tolist()
    if mode in ("reflect", "symmetric"):
        return ops.MirrorPad(mode.upper())(arr, sides)
    if mode != "constant":
        raise NotImplementedError(f"pad: Trivet lacks the mode {mode!r}")
    return ops.pad(arr, [side for pair in reversed(sides) for side in pair], value=constant_values)


__getattr__ = _lazy.importer(__name__, {})
