"""Eigenvalues and singular values, and the least squares that rest on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _C, return_types
from .._limits import finfo
from .._tensor import Tensor
from ..autograd import Function
from ._solving import solve_ex
from ._support import (
    broadcast_system,
    check_matrices,
    diagonal_of,
    identity,
    is_vector_for,
    lapack_op,
    mirror_lower,
    on_host,
    real_like,
    require,
)

_Tolerance = Tensor | float | None


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and zeros on the diagonal."""
    diagonal = identity(values)
    return (1 - diagonal) / (values.unsqueeze(-2) - values.unsqueeze(-1) + diagonal)


def _needs_vectors(A: Tensor) -> bool:
    """The gradient of the values is made of the vectors."""
    return A.requires_grad and _C.is_grad_enabled()


class LinalgEigh(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, triangle: str) -> tuple[Tensor, Tensor]:
        values, vectors = on_host("eigh", np.linalg.eigh, A, UPLO=triangle)
        ctx.save_for_backward(values, vectors)
        ctx.set_materialize_grads(False)
        return values, vectors

    @staticmethod
    def backward(ctx: Any, grad_values: Any, grad_vectors: Any) -> tuple[Tensor, None]:
        values, V = ctx.saved_tensors
        inner = _C.zeros_like(V) if grad_values is None else grad_values.diag_embed().to(V.dtype)
        if grad_vectors is not None:  # which divides by zero where values repeat
            turn = V.mH @ grad_vectors
            inner = inner + (turn - turn.mH) / 2 * _inverse_gaps(values)
        return V @ inner @ V.mH, None


def _check_hermitian(name: str, A: Tensor, UPLO: str) -> None:
    check_matrices(name, A, square=True)
    require(UPLO.upper() in ("L", "U"), name, f"UPLO must be 'L' or 'U', got {UPLO!r}")


@lapack_op
def eigh(A: Tensor, UPLO: str = "L") -> Any:
    _check_hermitian("eigh", A, UPLO)
    return return_types.linalg_eigh(LinalgEigh.apply(A, UPLO))


@lapack_op
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    _check_hermitian("eigvalsh", A, UPLO)
    if _needs_vectors(A):
        return eigh(A, UPLO).eigenvalues
    return on_host("eigvalsh", np.linalg.eigvalsh, A, UPLO=UPLO)


class LinalgEig(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        values, vectors = (x.to(A.dtype.to_complex()) for x in on_host("eig", np.linalg.eig, A))
        ctx.save_for_backward(A, values, vectors)
        ctx.set_materialize_grads(False)
        return values, vectors

    @staticmethod
    def backward(ctx: Any, grad_values: Any, grad_vectors: Any) -> Tensor:
        A, values, V = ctx.saved_tensors
        inner = _C.zeros_like(V) if grad_values is None else grad_values.diag_embed()
        if grad_vectors is not None:  # less the part that would change their unit lengths
            turn = V.mH @ grad_vectors
            turn = turn - V.mH @ V * diagonal_of(turn).real.unsqueeze(-2)
            inner = inner + turn * _inverse_gaps(values).conj()
        return real_like(solve_ex(V.mH, inner @ V.mH).result, A)


@lapack_op
def eig(A: Tensor) -> Any:
    check_matrices("eig", A, square=True)
    return return_types.linalg_eig(LinalgEig.apply(A))


@lapack_op
def eigvals(A: Tensor) -> Tensor:
    check_matrices("eigvals", A, square=True)
    if _needs_vectors(A):
        return eig(A).eigenvalues
    return on_host("eigvals", np.linalg.eigvals, A).to(A.dtype.to_complex())


class LinalgSvd(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
        U, S, Vh = on_host("svd", np.linalg.svd, A, full_matrices=full_matrices)
        ctx.save_for_backward(U, S, Vh)
        ctx.set_materialize_grads(False)
        return U, S, Vh

    @staticmethod
    def backward(ctx: Any, grad_U: Any, grad_S: Any, grad_Vh: Any) -> tuple[Tensor, None]:
        U, S, Vh = ctx.saved_tensors
        rank = S.shape[-1]
        U, V = U[..., :rank], Vh.mH[..., :rank]

        def through(own: Tensor, grad: Tensor, other: Tensor) -> Tensor:
            turn, scale = own.mH @ grad, S.unsqueeze(-2)
            skew = turn - turn.mH
            inner = skew * _inverse_gaps(S * S) * scale
            if own.is_complex():  # a change of phase, which the two sides share
                inner = inner + (diagonal_of(skew) / (4 * S)).diag_embed()
            outside = (grad - own @ turn) / scale if own.shape[-2] > rank else 0
            return (own @ inner + outside) @ other.mH

        total = (U * (0 if grad_S is None else grad_S.unsqueeze(-2))) @ V.mH
        if grad_U is not None:
            total = total + through(U, grad_U[..., :rank], V)
        if grad_Vh is not None:
            total = total + through(V, grad_Vh.mH[..., :rank], U).mH
        return total, None


@lapack_op
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """`driver` chooses among a GPU's routines, and there is one here."""
    check_matrices("svd", A)
    return return_types.linalg_svd(LinalgSvd.apply(A, full_matrices))


@lapack_op
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    check_matrices("svdvals", A)
    if _needs_vectors(A):
        return svd(A, full_matrices=False).S
    return on_host("svdvals", np.linalg.svd, A, compute_uv=False)


def _is_significant(S: Tensor, A: Tensor, atol: _Tolerance, rtol: _Tolerance) -> Tensor:
    def for_each_matrix(tolerance: Tensor | float) -> Any:
        return tolerance.detach().unsqueeze(-1) if isinstance(tolerance, Tensor) else tolerance

    least = for_each_matrix(0 if atol is None else atol)
    usual = max(A.shape[-2:]) * finfo(A.dtype).eps
    share = usual * (least <= 0) if rtol is None else for_each_matrix(rtol)
    return (least < S) & (S[..., :1] * share < S)


def _as_read(name: str, A: Tensor, hermitian: bool) -> Tensor:
    check_matrices(name, A, square=hermitian)
    return mirror_lower(A) if hermitian else A


@lapack_op
def matrix_rank(
    A: Tensor,
    tol: _Tolerance = None,
    hermitian: bool = False,
    *,
    atol: _Tolerance = None,
    rtol: _Tolerance = None,
) -> Tensor:
    """`tol` is the older name of `atol`."""
    S = svdvals(_as_read("matrix_rank", A.detach(), hermitian))
    return _is_significant(S, A, *((atol, rtol) if tol is None else (tol, 0))).sum(-1)


class LinalgPinv(Function):
    """Its gradient holds where singular values repeat or vanish, and that of the SVD does not."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, atol: _Tolerance, rtol: _Tolerance, hermitian: bool) -> Tensor:
        U, S, Vh = svd(_as_read("pinv", A, hermitian), full_matrices=False)
        reciprocals = _C.where(_is_significant(S, A, atol, rtol), 1 / S, 0)
        P = (Vh.mH * reciprocals.unsqueeze(-2)) @ U.mH
        ctx.save_for_backward(A, P)
        return P

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        A, P = ctx.saved_tensors
        is_tall = A.shape[-2] > A.shape[-1]
        if is_tall:  # so that the square products below are the small ones
            A, P, grad = A.mH, P.mH, grad.mH
        left, right = grad.mH @ P @ P.mH, P.mH @ P @ grad.mH
        total = left - (A @ P) @ left + right - (right @ P) @ A - (P.mH @ grad) @ P.mH
        return total.mH if is_tall else total, None, None, None


@lapack_op
def pinv(
    A: Tensor,
    rcond: _Tolerance = None,
    hermitian: bool = False,
    *,
    atol: _Tolerance = None,
    rtol: _Tolerance = None,
) -> Tensor:
    """`rcond` is the older name of `rtol`."""
    return LinalgPinv.apply(A, atol, rtol if rcond is None else rcond, hermitian)


@lapack_op
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    return pinv(input, rcond)


@lapack_op
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """The solution of least norm. The driver decides only which other results are not empty."""
    check_matrices("lstsq", A)
    drivers = ("gels", "gelsy", "gelsd", "gelss")
    driver = (driver or "gelsy").lower()
    require(driver in drivers, "lstsq", f"driver must be one of {drivers}, got {driver!r}")
    require(0 <= A.ndim - B.ndim <= 1, "lstsq", f"B must have {A.ndim - 1} or {A.ndim} dims")
    is_vector = is_vector_for(A, B)
    columns = B.unsqueeze(-1) if is_vector else B
    batch = broadcast_system("lstsq", A, columns)[0].shape[:-2]
    if driver == "gels" or (rcond is not None and rcond < 0):
        rcond = finfo(A.dtype).eps
    X = pinv(A, rcond) @ columns
    S = svdvals(A.detach()).expand(*batch, -1).contiguous()
    rank = _is_significant(S, A, None, rcond).sum(-1)
    residuals = S.new_empty(0)
    is_tall = A.shape[-2] > A.shape[-1]
    if is_tall and driver != "gelsy" and (driver == "gels" or (rank == A.shape[-1]).all()):
        residuals = (A @ X - columns).abs().square().sum(-2)
    return return_types.linalg_lstsq(
        (
            X.squeeze(-1) if is_vector else X,
            residuals,
            rank.new_empty(0) if driver == "gels" else rank,
            S if driver in ("gelsd", "gelss") else S.new_empty(0),
        )
    )
