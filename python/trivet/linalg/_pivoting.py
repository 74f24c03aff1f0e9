"""The factorizations that exchange rows: LU, and LDL for symmetric matrices."""

from __future__ import annotations

from typing import Any

from .. import _C, return_types
from .._tensor import Tensor
from ..autograd import Function
from . import _routines
from ._solving import solve_triangular
from ._support import (
    broadcast_system,
    check_info,
    check_matrices,
    identity,
    lapack_op,
    on_host,
    require,
)


def _check_pivots(name: str, factors: Tensor, pivots: Tensor, *dtypes: _C.dtype) -> None:
    shape = (*factors.shape[:-2], min(factors.shape[-2:]))
    require(
        pivots.dtype in dtypes and pivots.shape == shape,
        name,
        f"the pivots must be int32 of shape {list(shape)}, got {pivots.dtype} {list(pivots.shape)}",
    )


def _triangles(LU: Tensor) -> tuple[Tensor, Tensor]:
    rows, rank = LU.shape[-2], min(LU.shape[-2:])
    return LU[..., :rank].tril(-1) + identity(LU, rows, rank), LU[..., :rank, :].triu()


def _row_order(LU: Tensor, pivots: Tensor) -> Tensor:
    return on_host("lu_unpack", _routines.row_order, pivots, rows=LU.shape[-2])


def _take_rows(A: Tensor, order: Tensor) -> Tensor:
    return A.gather(-2, order.unsqueeze(-1).expand(A.shape))


class LinalgLuFactorEx(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
        LU, pivots, info = on_host("lu_factor", _routines.lu_factor, A, pivoting=pivot)
        ctx.save_for_backward(LU, pivots)
        return LU, pivots, info

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Any) -> tuple[Tensor, None]:
        LU, pivots = ctx.saved_tensors
        rank = min(LU.shape[-2:])
        L, U = _triangles(LU[..., :rank, :rank])
        # What lies beside or below the leading square is a solve with one of its factors.
        beside = solve_triangular(L.mH, grad[..., :rank, rank:], upper=True)
        below = solve_triangular(U.mH, grad[..., rank:, :rank], upper=False, left=False)
        grad_L = grad[..., :rank, :rank] - beside @ LU[..., :rank, rank:].mH
        grad_U = grad[..., :rank, :rank] - LU[..., rank:, :rank].mH @ below
        inner = (L.mH @ grad_L.tril(-1)).tril(-1) + (grad_U.triu() @ U.mH).triu()
        inner = solve_triangular(L.mH, inner, upper=True)
        square = solve_triangular(U.mH, inner, upper=False, left=False)
        is_wide = LU.shape[-1] > rank
        whole = _C.cat([square, beside], -1) if is_wide else _C.cat([square, below], -2)
        return _take_rows(whole, _row_order(LU, pivots).argsort()), None


@lapack_op
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    check_matrices("lu_factor", A)
    result = return_types.linalg_lu_factor_ex(LinalgLuFactorEx.apply(A, pivot))
    if check_errors:
        problem = "diagonal element {} of U is zero; linalg.lu and lu_factor_ex accept that"
        check_info("lu_factor", result.info, problem)
    return result


@lapack_op
def lu_factor(A: Tensor, *, pivot: bool = True) -> Any:
    return return_types.linalg_lu_factor(lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@lapack_op
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    check_matrices("lu_unpack", LU_data)
    P, L, U = (LU_data.new_empty(0) for _ in range(3))
    if unpack_pivots:
        _check_pivots("lu_unpack", LU_data, LU_pivots, _C.int32)
        P = identity(LU_data, LU_data.shape[-2])[_row_order(LU_data, LU_pivots)].mT
    if unpack_data:
        L, U = _triangles(LU_data)
    return return_types.lu_unpack((P, L, U))


@lapack_op
def lu(A: Tensor, *, pivot: bool = True) -> Any:
    LU, pivots, _ = lu_factor_ex(A, pivot=pivot)
    return return_types.linalg_lu(lu_unpack(LU, pivots, unpack_pivots=pivot))


@lapack_op
def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    check_matrices("lu_solve", LU, square=True)
    check_matrices("lu_solve", B)
    _check_pivots("lu_solve", LU, pivots, _C.int32)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).mH
    order = _row_order(LU, pivots)
    LU, B = broadcast_system("lu_solve", LU, B)
    if adjoint:
        X = solve_triangular(LU.mH, B, upper=False)
        X = solve_triangular(LU.mH, X, upper=True, unitriangular=True)
        return _take_rows(X, order.argsort())
    X = solve_triangular(LU, _take_rows(B, order), upper=False, unitriangular=True)
    return solve_triangular(LU, X, upper=True)


class LinalgLdl(Function):
    """Runs one of the LDL routines. As in PyTorch, they have no gradient."""

    @staticmethod
    def forward(ctx: Any, routine: Any, hermitian: bool, *tensors: Tensor) -> Any:
        return on_host(routine.__name__, routine, *tensors, hermitian=hermitian)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> None:
        raise NotImplementedError("the LDL factorization has no gradient: use linalg.solve")


@lapack_op
def ldl_factor_ex(A: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    check_matrices("ldl_factor", A, square=True)
    result = return_types.linalg_ldl_factor_ex(LinalgLdl.apply(_routines.ldl_factor, hermitian, A))
    if check_errors:
        check_info("ldl_factor", result.info, "diagonal element {} of D is zero")
    return result


@lapack_op
def ldl_factor(A: Tensor, *, hermitian: bool = False) -> Any:
    factors = ldl_factor_ex(A, hermitian=hermitian, check_errors=True)
    return return_types.linalg_ldl_factor(factors[:2])


@lapack_op
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    check_matrices("ldl_solve", LD, square=True)
    _check_pivots("ldl_solve", LD, pivots, _C.int32, _C.int64)
    LD, B = broadcast_system("ldl_solve", LD, B)
    return LinalgLdl.apply(_routines.ldl_solve, hermitian, LD, pivots.expand(LD.shape[:-1]), B)
