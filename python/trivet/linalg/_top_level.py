"""The functions of `torch` and `Tensor` from before `linalg`, and those that it never took up."""

# ruff: noqa: F401

from __future__ import annotations

from typing import Any

from .. import _C, return_types
from .._tensor import Tensor
from ..autograd import Function
from . import _orthogonal, _pivoting, _products, _solving, _spectral
from ._orthogonal import geqrf, ormqr
from ._orthogonal import householder_product as orgqr
from ._pivoting import lu_unpack
from ._products import matrix_exp, matrix_power
from ._solving import det, logdet, slogdet, solve_triangular
from ._solving import inv as inverse
from ._spectral import pinverse
from ._support import broadcast_system, check_matrices, identity, lapack_op


@lapack_op
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    return _solving.cholesky(input, upper=upper)


class CholeskySolve(Function):
    """As in PyTorch, the gradient is for a factor with both of its triangles."""

    @staticmethod
    def forward(ctx: Any, B: Tensor, L: Tensor) -> Tensor:
        X = solve_triangular(L.mH, solve_triangular(L, B, upper=False), upper=True)
        ctx.save_for_backward(L, X)
        return X

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        L, X = ctx.saved_tensors
        grad_B = CholeskySolve.apply(grad, L)
        outer = grad_B @ X.mH
        return grad_B, -(outer + outer.mH) @ L


@lapack_op
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """`input2` is the factor."""
    check_matrices("cholesky_solve", input2, square=True)
    L, B = broadcast_system("cholesky_solve", input2.mH if upper else input2, input)
    return CholeskySolve.apply(B, L)


@lapack_op
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    check_matrices("cholesky_inverse", input, square=True)
    return cholesky_solve(identity(input), input, upper)


@lapack_op
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Any:
    check_matrices("triangular_solve", A, square=True)
    X = solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return return_types.triangular_solve((X, A.expand(*X.shape[:-2], -1, -1).clone()))


@lapack_op
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    return _pivoting.lu_factor_ex(A, pivot=pivot)[: 2 + get_infos]


@lapack_op
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return _pivoting.lu_solve(LU_data, LU_pivots, input)


@lapack_op
def qr(input: Tensor, some: bool = True) -> Any:
    return return_types.qr(_orthogonal.qr(input, "reduced" if some else "complete"))


@lapack_op
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv:
        U, S, Vh = _spectral.svd(input, full_matrices=not some)
        return return_types.svd((U, S, Vh.mH))
    S = _spectral.svdvals(input)
    U, V = (input.new_zeros(*input.shape[:-2], size, size) for size in input.shape[-2:])
    return return_types.svd((U, S, V))


@lapack_op
def chain_matmul(*matrices: Tensor) -> Tensor:
    return matrices[0].clone() if len(matrices) == 1 else _products.multi_dot(matrices)


@lapack_op
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The SVD of `A - M` within a subspace found by Halko, Martinsson and Tropp's iteration."""
    check_matrices("svd_lowrank", A)
    A = A if M is None else A - M
    if A.shape[-2] < A.shape[-1]:
        V, S, U = svd_lowrank(A.mH, q, niter)
        return U, S, V
    probes = _C.randn(A.shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device)
    basis = qr(A @ probes).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(A @ qr(A.mH @ basis).Q).Q
    U, S, V = svd(basis.mH @ A)
    return basis @ U, S, V


@lapack_op
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    check_matrices("pca_lowrank", A)
    rank = min(A.shape[-2:])
    q = min(6, rank) if q is None else q
    if not 0 <= q <= rank or niter < 0:
        raise ValueError(
            f"pca_lowrank: q must be from 0 to {rank} and niter not negative, got {q} and {niter}"
        )
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)
