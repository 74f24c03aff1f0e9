"""What needs no factorization: products, powers and the exponential."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from .. import _C
from .._python_ops import python_op
from .._tensor import Tensor
from ._solving import inv
from ._support import check_shape, identity, require


@python_op
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    return _C.cross(input, other, dim)


@python_op
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return A.diagonal(offset, dim1, dim2)


@python_op
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    require(
        x.dtype == y.dtype and (x.is_floating_point() or x.is_complex()),
        "vecdot",
        f"expected one floating-point or complex dtype, got {x.dtype} and {y.dtype}",
    )
    return (x.conj() * y).sum(dim)


@python_op
def vander(x: Tensor, N: int | None = None) -> Tensor:
    x = _C.atleast_1d(x)
    columns = x.shape[-1] if N is None else N
    require(columns > 1, "vander", f"N must be greater than 1, got {columns}")
    return _C.vander(x.flatten(), columns, increasing=True).view(*x.shape, columns)


@python_op
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Multiplies in the order that takes the fewest operations."""
    shapes = [list(x.shape) for x in tensors]
    require(
        len(shapes) >= 2
        and all(len(shape) == 2 for shape in shapes[1:-1])
        and {len(shapes[0]), len(shapes[-1])} <= {1, 2},
        "multi_dot",
        f"expected two or more matrices, of which the outer two may be vectors, got {shapes}",
    )
    sizes = [shapes[0][0] if len(shapes[0]) == 2 else 1, *(shape[0] for shape in shapes[1:])]
    sizes.append(shapes[-1][1] if len(shapes[-1]) == 2 else 1)
    # For each run of factors: its cost, and where its last product splits it.
    best = {(first, first + 1): (0, 0) for first in range(len(shapes))}
    for length in range(2, len(shapes) + 1):
        for first, end in enumerate(range(length, len(shapes) + 1)):
            best[first, end] = min(
                (best[first, at][0] + best[at, end][0] + sizes[first] * sizes[at] * sizes[end], at)
                for at in range(first + 1, end)
            )

    def product(first: int, end: int) -> Tensor:
        at = best[first, end][1]
        return tensors[first] if end == first + 1 else product(first, at) @ product(at, end)

    return product(0, len(shapes))


@python_op
def matrix_power(input: Tensor, n: int) -> Tensor:
    check_shape("matrix_power", input, square=True)
    if n < 0:
        return matrix_power(inv(input), -n)
    if n == 0:  # the selection keeps the result on the tape, with a gradient of zero
        return _C.where(input.new_ones((), dtype=_C.bool), identity(input), input)
    if n == 1:
        return input.clone()
    even = matrix_power(input @ input, n // 2)
    return even @ input if n % 2 else even


def _taylor_exponential(A: Tensor) -> Tensor:
    """To degree 19, which is exact for a norm of 1: a polynomial in A^4 of cubics in A."""
    square = A @ A
    powers, fourth = (identity(A), A, square, square @ A), square @ square
    cubics = (
        functools.reduce(_C.add, (x / math.factorial(first + k) for k, x in enumerate(powers)))
        for first in range(16, -1, -4)
    )
    return functools.reduce(lambda total, cubic: total @ fourth + cubic, cubics)


@python_op
def matrix_exp(A: Tensor) -> Tensor:
    """Halves each matrix until it is small, and squares its exponential as often."""
    check_shape("matrix_exp", A, square=True)
    is_inexact = A.is_floating_point() or A.is_complex()
    require(is_inexact, "matrix_exp", f"expected a floating-point or complex dtype, got {A.dtype}")
    if A.numel() == 0 or A.shape[-1] == 1 or A.is_meta:
        return A.exp()
    wide = A.to(_C.promote_types(A.dtype, _C.float32))
    norms = wide.detach().abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = norms.log2().ceil().nan_to_num(0, 0, 0).clamp(min=0)
    result = _taylor_exponential(wide.ldexp(-halvings))
    for step in range(_C.read_for_op("linalg.matrix_exp", int, halvings.max())):
        is_due = halvings > step
        pending = _C.where(is_due, result, 0)  # a finished one might overflow
        result = _C.where(is_due, pending @ pending, result)
    return result.to(A.dtype)
