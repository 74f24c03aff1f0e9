"""The primitives that reduce, scan, order, multiply and draw."""

from __future__ import annotations

from typing import Any

from trivet import _C

from .. import _creation, _reductions, _support
from ..primitive import _primitive


def _reduction(name: str, function: _support.Function) -> Any:
    def reduce(x: Any, axis: Any = (), *, keep_dims: bool = False, skip_mode: bool = False) -> Any:
        return x if skip_mode and axis in ((), []) else function(x, axis, keep_dims)

    reduce.__name__ = name
    return _primitive(reduce)


ReduceSum = _reduction("ReduceSum", _reductions.reduce_sum)
ReduceMean = _reduction("ReduceMean", _reductions.mean)
ReduceProd = _reduction("ReduceProd", _reductions.prod)
ReduceMax = _reduction("ReduceMax", _reductions.amax)
ReduceMin = _reduction("ReduceMin", _reductions.amin)
ReduceAll = _reduction("ReduceAll", _reductions.all)
ReduceAny = _reduction("ReduceAny", _reductions.any)


@_primitive
def Argmax(x: Any, *, axis: int = -1, output_type: Any = _C.int32) -> Any:
    return _C.argmax(x, axis).to(output_type)


@_primitive
def Argmin(x: Any, *, axis: int = -1, output_type: Any = _C.int32) -> Any:
    return _C.argmin(x, axis).to(output_type)


@_primitive
def ArgMaxWithValue(x: Any, *, axis: int = 0, keep_dims: bool = False) -> Any:
    return tuple(_C.max(x, axis, keep_dims))[::-1]


@_primitive
def ArgMinWithValue(x: Any, *, axis: int = 0, keep_dims: bool = False) -> Any:
    return tuple(_C.min(x, axis, keep_dims))[::-1]


def _scan(name: str, function: _support.Function, neutral: int) -> Any:
    def scan(x: Any, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Any:
        x = _C.flip(x, [axis]) if reverse else x
        if exclusive:
            first = _C.full_like(_C.narrow(x, axis, 0, 1), neutral)
            x = _C.cat([first, _C.narrow(x, axis, 0, x.shape[axis] - 1)], axis)
        return _C.flip(function(x, axis), [axis]) if reverse else function(x, axis)

    scan.__name__ = name
    return _primitive(scan)


CumSum, CumProd = _scan("CumSum", _reductions.cumsum, 0), _scan("CumProd", _reductions.cumprod, 1)


@_primitive
def Sort(x: Any, *, axis: int = -1, descending: bool = False) -> Any:
    return _reductions.sort(x, axis, descending)


@_primitive
def TopK(x: Any, k: int, *, sorted: bool = True) -> Any:
    return _reductions.topk(x, k)


@_primitive
def InTopK(x1: Any, x2: Any, *, k: int) -> Any:
    return _reductions.intopk(x1, x2, k)


@_primitive
def MatMul(a: Any, b: Any, *, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return _C.matmul(a.mT if transpose_a else a, b.mT if transpose_b else b)


BatchMatMul = MatMul


@_primitive
def Einsum(operands: Any, *, equation: str) -> Any:
    return _C.einsum(equation, operands)


@_primitive
def SquaredDifference(x: Any, y: Any) -> Any:
    return _C.square(x - y)


@_primitive
def DivNoNan(x: Any, y: Any) -> Any:
    is_zero = _support.like(y, x) == 0
    return _C.where(is_zero, 0, x / _C.where(is_zero, 1, y))


@_primitive
def StandardNormal(shape: Any, *, seed: int = 0, seed2: int = 0) -> Any:
    return _creation.standard_normal(shape, seed or seed2)


@_primitive
def UniformReal(shape: Any, *, seed: int = 0, seed2: int = 0) -> Any:
    return _creation.rand(_support.numbers(shape), seed=seed or seed2)


@_primitive
def Multinomial(
    x: Any, num_samples: Any, *, seed: int = 0, seed2: int = 0, dtype: Any = _C.int32
) -> Any:
    return _creation.multinomial(x, _support.number(num_samples), seed=seed or seed2).to(dtype)


@_primitive
def UniformInt(shape: Any, minval: Any, maxval: Any, *, seed: int = 0, seed2: int = 0) -> Any:
    return _creation.uniform(shape, minval, maxval, seed or seed2, _C.int32)
