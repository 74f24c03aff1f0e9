"""The QR factorization, and the Householder reflections of which its Q is made."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _C, return_types
from .._tensor import Tensor
from ..autograd import Function
from ._solving import solve_triangular
from ._support import (
    broadcast_system,
    check_matrices,
    identity,
    lapack_op,
    mirror_lower,
    on_host,
    require,
)


class LinalgQr(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, mode: str) -> tuple[Tensor, Tensor]:
        Q, R = on_host("qr", np.linalg.qr, A, mode=mode)
        ctx.save_for_backward(A, Q, R)
        return Q, R

    @staticmethod
    def backward(ctx: Any, grad_Q: Tensor, grad_R: Tensor) -> tuple[Tensor, None]:
        A, Q, R = ctx.saved_tensors
        rank = min(A.shape[-2:])
        require(Q.shape[-1] <= rank, "qr", "mode='complete' has no gradient for a tall matrix")
        # The columns of a wide matrix beyond the first `rank` are Q @ R there, and fix nothing.
        grad_rest = grad_R[..., rank:]
        grad_Q = grad_Q + A[..., rank:] @ grad_rest.mH
        R, grad_R = R[..., :rank], grad_R[..., :rank]
        unscaled = grad_Q + Q @ mirror_lower(R @ grad_R.mH - grad_Q.mH @ Q)
        square = solve_triangular(R.mH, unscaled, upper=False, left=False)
        return _C.cat([square, Q @ grad_rest], -1), None


@lapack_op
def qr(A: Tensor, mode: str = "reduced") -> Any:
    check_matrices("qr", A)
    modes = ("reduced", "complete", "r")
    require(mode in modes, "qr", f"mode must be one of {modes}, got {mode!r}")
    if mode == "r":
        return return_types.linalg_qr((A.new_empty(0), qr(A).R))
    return return_types.linalg_qr(LinalgQr.apply(A, mode))


class Geqrf(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        transposed, tau = on_host("qr", np.linalg.qr, A, mode="raw")
        return transposed.mT.contiguous(), tau

    @staticmethod
    def backward(ctx: Any, *_: Any) -> None:
        raise NotImplementedError("geqrf has no gradient: use linalg.qr")


@lapack_op
def geqrf(input: Tensor) -> Any:
    check_matrices("geqrf", input)
    return return_types.geqrf(Geqrf.apply(input))


def _reflections(name: str, A: Tensor, tau: Tensor) -> tuple[Tensor, Tensor]:
    """V and T for which the product of all the reflections is I - V @ T @ V.mH."""
    check_matrices(name, A)
    require(
        tau.dtype == A.dtype
        and tau.ndim == A.ndim - 1
        and tau.shape[:-1] == A.shape[:-2]
        and tau.shape[-1] <= min(A.shape[-2:]),
        name,
        "tau must have the matrices' dtype, and for each at most a factor a row and column, "
        f"got {A.dtype} {list(A.shape)} and {tau.dtype} {list(tau.shape)}",
    )
    V = A[..., : tau.shape[-1]].tril(-1) + identity(A, A.shape[-2], tau.shape[-1])
    overlaps = tau.unsqueeze(-1) * (V.mH @ V)
    return V, solve_triangular(overlaps, tau.diag_embed(), upper=True, unitriangular=True)


@lapack_op
def householder_product(A: Tensor, tau: Tensor) -> Tensor:
    V, T = _reflections("householder_product", A, tau)
    rows, columns = A.shape[-2:]
    require(rows >= columns, "householder_product", f"A must not be wide, got {list(A.shape)}")
    return identity(A, rows, columns) - V @ (T @ V[..., :columns, :].mH)


@lapack_op
def ormqr(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    check_matrices("ormqr", other)
    if not left:
        return ormqr(input, tau, other.mH, transpose=not transpose).mH
    V, T = _reflections("ormqr", input, tau)
    V, other = broadcast_system("ormqr", V, other)
    return other - V @ ((T.mH if transpose else T) @ (V.mH @ other))
