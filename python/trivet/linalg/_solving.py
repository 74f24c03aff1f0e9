"""Square systems, inverses, determinants and Cholesky factors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _C, return_types
from .._tensor import Tensor
from ..autograd import Function
from . import _routines
from ._support import (
    broadcast_system,
    check_info,
    check_matrices,
    identity,
    is_vector_for,
    lapack_op,
    on_host,
    require,
)

_SINGULAR = "diagonal element {} of the LU factorization is zero, so the matrix is singular"


class LinalgSolve(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
        X, info = on_host("solve", _routines.solve, A, B)
        ctx.save_for_backward(A, X)
        return X, info

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Any) -> tuple[Tensor, Tensor]:
        A, X = ctx.saved_tensors
        grad_B = LinalgSolve.apply(A.mH, grad)[0]
        return -grad_B @ X.mH, grad_B


@lapack_op
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    check_matrices("solve", A, square=True)
    is_vector = is_vector_for(A, B)
    require(left or not is_vector, "solve", "with left=False, B must be matrices")
    columns = B.unsqueeze(-1) if is_vector else B if left else B.mT
    X, info = LinalgSolve.apply(*broadcast_system("solve", A if left else A.mT, columns))
    # Broadcasting has repeated each matrix's.
    info = _first_of_broadcast(info, A.shape[:-2])
    if check_errors:
        check_info("solve", info, _SINGULAR)
    return return_types.linalg_solve_ex((X.squeeze(-1) if is_vector else X if left else X.mT, info))


def _first_of_broadcast(info: Tensor, shape: Sequence[int]) -> Tensor:
    if info.numel() == 0:
        return info.new_zeros(shape)
    return info[(0,) * (info.ndim - len(shape)) + tuple(map(slice, shape))]


@lapack_op
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    return solve_ex(A, B, left=left, check_errors=True).result


class LinalgInvEx(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        inverse, info = on_host("solve", _routines.solve, A, identity(A).expand(A.shape))
        ctx.save_for_backward(inverse)
        return inverse, info

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Any) -> Tensor:
        (inverse,) = ctx.saved_tensors
        return -inverse.mH @ grad @ inverse.mH


@lapack_op
def inv_ex(A: Tensor, *, check_errors: bool = False) -> Any:
    check_matrices("inv", A, square=True)
    result = return_types.linalg_inv_ex(LinalgInvEx.apply(A))
    if check_errors:
        check_info("inv", result.info, _SINGULAR)
    return result


@lapack_op
def inv(A: Tensor) -> Tensor:
    return inv_ex(A, check_errors=True).inverse


class LinalgSolveTriangular(Function):
    """`A` is zero outside its triangle."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor, upper: bool) -> Tensor:
        X = on_host("solve_triangular", _routines.solve_triangular, A, B, upper=upper)
        ctx.save_for_backward(A, X)
        ctx.upper = upper
        return X

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        A, X = ctx.saved_tensors
        grad_B = LinalgSolveTriangular.apply(A.mH, grad, not ctx.upper)
        return -grad_B @ X.mH if ctx.needs_input_grad[0] else None, grad_B, None


@lapack_op
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    check_matrices("solve_triangular", A, square=True)
    check_matrices("solve_triangular", B)
    if not left:
        return solve_triangular(A.mT, B.mT, upper=not upper, unitriangular=unitriangular).mT
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-unitriangular)
    if unitriangular:
        triangle = triangle + identity(A)
    return LinalgSolveTriangular.apply(*broadcast_system("solve_triangular", triangle, B), upper)


@lapack_op
def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    rows, columns = A.shape[:ind], A.shape[ind:]
    require(
        ind > 0 and rows.numel() == columns.numel(),
        "tensorinv",
        f"the dims before and from a positive ind must hold as much, got {ind} for {list(A.shape)}",
    )
    return inv(A.reshape(rows.numel(), rows.numel())).reshape((*columns, *rows))


@lapack_op
def tensorsolve(A: Tensor, B: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    if dims:
        A = A.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    shape, size = A.shape[B.ndim :], B.numel()
    require(
        shape.numel() == size and A.numel() == size * size,
        "tensorsolve",
        f"there must be as many unknowns as equations, got {list(A.shape)} and {list(B.shape)}",
    )
    return solve(A.reshape(size, size), B.flatten()).reshape(shape)


class LinalgSlogdet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        sign, logabsdet = on_host("slogdet", np.linalg.slogdet, A)
        ctx.save_for_backward(A, sign)
        return sign, logabsdet

    @staticmethod
    def backward(ctx: Any, grad_sign: Tensor, grad: Tensor) -> Tensor:
        A, sign = ctx.saved_tensors
        if A.is_complex():
            grad = _C.complex(grad, (grad_sign * sign.conj()).imag)
        return grad[..., None, None] * inv_ex(A).inverse.mH


@lapack_op
def slogdet(A: Tensor) -> Any:
    check_matrices("slogdet", A, square=True)
    return return_types.linalg_slogdet(LinalgSlogdet.apply(A))


@lapack_op
def logdet(input: Tensor) -> Tensor:
    sign, logabsdet = slogdet(input)
    return sign.log() + logabsdet if sign.is_complex() else logabsdet.where(sign >= 0, math.nan)


class LinalgDet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        determinant = on_host("det", np.linalg.det, A)
        ctx.save_for_backward(A, determinant)
        return determinant

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        from ._spectral import svd

        A, determinant = ctx.saved_tensors
        if A.is_meta or _C.read_for_op("linalg.det", bool, determinant.all()):
            return (grad * determinant.conj())[..., None, None] * inv_ex(A).inverse.mH
        # The cofactors of a singular matrix: each singular value becomes the product of the rest.
        U, S, Vh = svd(A)
        others = _C.where(identity(S) == 1, 1.0, S.unsqueeze(-2)).prod(-1)
        return (grad * det(U @ Vh).conj())[..., None, None] * (U * others.unsqueeze(-2)) @ Vh


@lapack_op
def det(A: Tensor) -> Tensor:
    check_matrices("det", A, square=True)
    return LinalgDet.apply(A)


class LinalgCholeskyEx(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, reads_upper: bool) -> tuple[Tensor, Tensor]:
        L, info = on_host("cholesky", _routines.cholesky, A.mH if reads_upper else A)
        ctx.save_for_backward(L)
        return L, info

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Any) -> tuple[Tensor, None]:
        (L,) = ctx.saved_tensors
        lower = (L.mH @ grad).tril()
        inner = solve_triangular(L.mH, (lower + lower.tril(-1).mH) / 2, upper=True)
        return solve_triangular(L, inner, upper=False, left=False), None


@lapack_op
def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    check_matrices("cholesky", A, square=True)
    L, info = LinalgCholeskyEx.apply(A, upper)
    if check_errors:
        check_info("cholesky", info, "the leading minor of order {} is not positive-definite")
    return return_types.linalg_cholesky_ex((L.mH if upper else L, info))


@lapack_op
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    return cholesky_ex(A, upper=upper, check_errors=True).L
