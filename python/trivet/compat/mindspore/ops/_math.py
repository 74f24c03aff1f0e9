"""Elementwise functions and products."""

from __future__ import annotations

import functools
from typing import Any

import trivet
from trivet import _C

from . import _support

globals().update(
    _support.borrowed(
        _C,
        """abs absolute acos acosh addbmm addmm addmv addr adjoint angle arccos arccosh arcsin
        arcsinh arctan arctan2 arctanh asin asinh atan atanh bitwise_and bitwise_left_shift
        bitwise_or bitwise_right_shift bitwise_xor cdist ceil clamp clip conj copysign cos cosh
        cross deg2rad dist div divide einsum eq erf erfc erfinv exp exp2 expm1 floor floor_divide
        fmax fmin fmod frac ge ger greater greater_equal gt imag inner is_complex is_floating_point
        isclose isfinite isinf isnan isneginf isposinf kron le lerp less less_equal log log10 log1p
        log2 logical_not logit lt matmul mm mul multiply mv nan_to_num ne neg negative not_equal
        outer polar positive pow rad2deg real reciprocal remainder round rsqrt sgn sigmoid sign
        signbit sin sinc sinh sqrt square tan tanh trace true_divide trunc view_as_real xlogy""",
    )
)

equal, inv, invert = _C.eq, _C.reciprocal, _C.bitwise_not
floor_div = floordiv = _C.floor_divide
floor_mod = floormod = _C.remainder
maximum, minimum = _support.on_numbers_too(_C.maximum), _support.on_numbers_too(_C.minimum)
atan2, hypot = _support.on_numbers_too(_C.atan2), _support.on_numbers_too(_C.hypot)
logaddexp = _support.on_numbers_too(_C.logaddexp)
logical_and = _support.on_numbers_too(_C.logical_and)
logical_or = _support.on_numbers_too(_C.logical_or)
logical_xor = _support.on_numbers_too(_C.logical_xor)

inverse = matrix_inverse = _support.from_linalg("inv")
det, slogdet = _support.from_linalg("det"), _support.from_linalg("slogdet")
logdet, pinv = _support.from_linalg("logdet"), _support.from_linalg("pinv")
matrix_power, cholesky = _support.from_linalg("matrix_power"), _support.from_linalg("cholesky")

qr, matrix_solve = _support.from_linalg("qr"), _support.from_linalg("solve")


def add(input: Any, other: Any) -> Any:
    return input + other


def sub(input: Any, other: Any) -> Any:
    return input - other


def subtract(input: Any, other: Any, *, alpha: float = 1) -> Any:
    return _C.sub(input, other, alpha=alpha)


tensor_add, tensor_sub, tensor_mul, tensor_div, tensor_pow = add, sub, _C.mul, _C.div, _C.pow


def addn(x: Any) -> Any:
    return functools.reduce(_C.add, x)


def xdivy(x: Any, y: Any) -> Any:
    """`x / y`, and 0 where `x` is."""
    return _C.div(x, _C.where(_C.eq(x, 0) & _C.eq(y, 0), 1, y))


def addcmul(input: Any, tensor1: Any, tensor2: Any, value: Any = 1) -> Any:
    return input + tensor1 * tensor2 * value


def addcdiv(input: Any, tensor1: Any, tensor2: Any, value: Any = 1) -> Any:
    return input + tensor1 / tensor2 * value


def bmm(input_x: Any, mat2: Any) -> Any:
    """Takes any number of batch dims."""
    return _C.matmul(input_x, mat2)


def baddbmm(input: Any, batch1: Any, batch2: Any, beta: float = 1, alpha: float = 1) -> Any:
    return _C.baddbmm(input, batch1, batch2, beta=beta, alpha=alpha)


def dot(input: Any, other: Any) -> Any:
    """NumPy's: sums over the last dim of `input` and the last but one of `other`."""
    if other.ndim <= 2:
        return _C.matmul(input, other)
    return _C.internal.tensordot(input, other, [-1], [-2])


def tensor_dot(x1: Any, x2: Any, axes: Any) -> Any:
    if not isinstance(axes, int):
        axes = [[side] if isinstance(side, int) else side for side in axes]
    return trivet.tensordot(x1, x2, axes)
