"""Linear algebra. NumPy's LAPACK factorizes on the host, and the gradients are written in ops."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from . import _C
from ._autocast import in_float32
from ._C import matmul as matmul
from ._functional import broadcast_shapes
from ._limits import finfo
from ._tensor import Tensor
from .autograd import Function


class LinAlgError(RuntimeError):
    """A matrix is singular, or otherwise unfit for what was asked."""


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class Eigh(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class Slogdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class Lstsq(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _check_matrices(name: str, A: Tensor, square: bool = False) -> None:
    if A.ndim < 2 or (square and A.shape[-1] != A.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise RuntimeError(f"linalg.{name}: expected {kind}, got shape {list(A.shape)}")
    if A.dtype not in (_C.float32, _C.float64):
        raise NotImplementedError(f"linalg.{name}: expected float32 or float64, got {A.dtype}")


def _on_host(name: str, *tensors: Tensor, **options: Any) -> Any:
    """Calls the function of this name in numpy.linalg."""

    def to_tensor(array: Any) -> Tensor:
        return _C.tensor(np.asarray(array), dtype=tensors[0].dtype, device=tensors[0].device)

    for tensor in tensors:
        _C.freeze(tensor, f"linalg.{name}", False)
    arrays = [_C.read_for_op(f"linalg.{name}", lambda x: x.numpy(force=True), x) for x in tensors]
    try:
        with np.errstate(all="ignore"):
            result = getattr(np.linalg, name)(*arrays, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {error}") from None
    return tuple(map(to_tensor, result)) if isinstance(result, tuple) else to_tensor(result)


def _identity(size: int, like: Tensor) -> Tensor:
    return _C.eye(size, dtype=like.dtype, device=like.device)


def _mirror_lower(A: Tensor) -> Tensor:
    return A.tril() + A.tril(-1).mT


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and zeros on the diagonal."""
    diagonal = _identity(values.shape[-1], values)
    return (1 - diagonal) / (values.unsqueeze(-2) - values.unsqueeze(-1) + diagonal)


class LinalgSolve(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor) -> Tensor:
        X = _on_host("solve", A, B)
        ctx.save_for_backward(A, X)
        return X

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        A, X = ctx.saved_tensors
        grad_B = LinalgSolve.apply(A.mT, grad)
        return -grad_B @ X.mT, grad_B


@in_float32
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    _check_matrices("solve", A, square=True)
    if not left:
        return solve(A.mT, B.mT).mT
    is_vector = B.ndim == 1 or B.shape == A.shape[:-1]
    columns = B.unsqueeze(-1) if is_vector else B
    if B.dtype != A.dtype or columns.shape[-2:-1] != A.shape[-1:]:
        raise RuntimeError(
            "linalg.solve: B must have A's dtype and number of rows, "
            f"got {A.dtype} {list(A.shape)} and {B.dtype} {list(B.shape)}"
        )
    batch = broadcast_shapes(A.shape[:-2], columns.shape[:-2])
    X = LinalgSolve.apply(A.expand(*batch, -1, -1), columns.expand(*batch, -1, -1))
    return X.squeeze(-1) if is_vector else X


@in_float32
def inv(A: Tensor) -> Tensor:
    _check_matrices("inv", A, square=True)
    return LinalgSolve.apply(A, _identity(A.shape[-1], A).expand(A.shape))


inverse = inv


@in_float32
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    _check_matrices("solve_triangular", A, square=True)
    _check_matrices("solve_triangular", B)
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-unitriangular)
    if unitriangular:
        triangle = triangle + _identity(A.shape[-1], A)
    batch = broadcast_shapes(A.shape[:-2], B.shape[:-2])
    return solve(triangle, B.expand(*batch, -1, -1), left=left)


def matrix_power(input: Tensor, n: int) -> Tensor:
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"matrix_power: expected square matrices, got shape {list(input.shape)}")
    if n < 0:
        return matrix_power(inv(input), -n)
    if n < 2:
        return (input if n else _identity(input.shape[-1], input).expand(input.shape)).clone()
    even = matrix_power(input @ input, n // 2)
    return even @ input if n % 2 else even


class LinalgSlogdet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> tuple[Tensor, Tensor]:
        sign, logabsdet = _on_host("slogdet", A)
        ctx.save_for_backward(A)
        return sign, logabsdet

    @staticmethod
    def backward(ctx: Any, _: Tensor, grad: Tensor) -> Tensor:
        return grad[..., None, None] * inv(*ctx.saved_tensors).mT


@in_float32
def slogdet(A: Tensor) -> Slogdet:
    _check_matrices("slogdet", A, square=True)
    return Slogdet(*LinalgSlogdet.apply(A))


def logdet(input: Tensor) -> Tensor:
    sign, logabsdet = slogdet(input)
    return logabsdet.masked_fill(sign < 0, math.nan)


class LinalgDet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        determinant = _on_host("det", A)
        ctx.save_for_backward(A, determinant)
        return determinant

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        A, determinant = ctx.saved_tensors
        if _C.read_for_op("linalg.det", bool, determinant.all()):
            return (grad * determinant)[..., None, None] * inv(A).mT
        # The cofactors of a singular matrix: each singular value becomes the product of the rest.
        U, S, Vh = svd(A)
        others = _C.where(_identity(S.shape[-1], S) == 1, 1.0, S.unsqueeze(-2)).prod(-1)
        return (grad * det(U @ Vh))[..., None, None] * (U * others.unsqueeze(-2)) @ Vh


@in_float32
def det(A: Tensor) -> Tensor:
    _check_matrices("det", A, square=True)
    return LinalgDet.apply(A)


class LinalgCholesky(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        L = _on_host("cholesky", A)
        ctx.save_for_backward(L)
        return L

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (L,) = ctx.saved_tensors
        undo = inv(L)
        return undo.mT @ (_mirror_lower(L.mT @ grad) / 2) @ undo


@in_float32
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    _check_matrices("cholesky", A, square=True)
    return LinalgCholesky.apply(A.mT).mT if upper else LinalgCholesky.apply(A)


class LinalgQr(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, mode: str) -> tuple[Tensor, Tensor]:
        Q, R = _on_host("qr", A, mode=mode)
        ctx.save_for_backward(A, Q, R)
        return Q, R

    @staticmethod
    def backward(ctx: Any, grad_Q: Tensor, grad_R: Tensor) -> tuple[Tensor, None]:
        A, Q, R = ctx.saved_tensors
        rank = min(A.shape[-2:])
        if Q.shape[-1] > rank:
            raise RuntimeError("linalg.qr: mode='complete' has no gradient for a tall matrix")
        # The columns of a wide matrix beyond the first `rank` are Q @ R there, and fix nothing.
        grad_rest = grad_R[..., rank:]
        grad_Q = grad_Q + A[..., rank:] @ grad_rest.mT
        R, grad_R = R[..., :rank], grad_R[..., :rank]
        unscaled = grad_Q + Q @ _mirror_lower(R @ grad_R.mT - grad_Q.mT @ Q)
        return _C.cat([unscaled @ inv(R).mT, Q @ grad_rest], -1), None


@in_float32
def qr(A: Tensor, mode: str = "reduced") -> QR:
    _check_matrices("qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', got {mode!r}")
    if mode == "r":
        return QR(A.new_empty(0), qr(A).R)
    return QR(*LinalgQr.apply(A, mode))


class LinalgEigh(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, triangle: str) -> tuple[Tensor, Tensor]:
        values, vectors = _on_host("eigh", A, UPLO=triangle)
        ctx.save_for_backward(values, vectors)
        ctx.set_materialize_grads(False)
        return values, vectors

    @staticmethod
    def backward(ctx: Any, grad_values: Any, grad_vectors: Any) -> tuple[Tensor, None]:
        values, V = ctx.saved_tensors
        inner = _C.zeros_like(V) if grad_values is None else grad_values.diag_embed()
        if grad_vectors is not None:  # which divides by zero where values repeat
            turn = V.mT @ grad_vectors
            inner = inner + (turn - turn.mT) / 2 * _inverse_gaps(values)
        return V @ inner @ V.mT, None


@in_float32
def eigh(A: Tensor, UPLO: str = "L") -> Eigh:
    _check_matrices("eigh", A, square=True)
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"linalg.eigh: UPLO must be 'L' or 'U', got {UPLO!r}")
    return Eigh(*LinalgEigh.apply(A, UPLO))


@in_float32
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    return eigh(A, UPLO).eigenvalues


class LinalgSvd(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
        U, S, Vh = _on_host("svd", A, full_matrices=full_matrices)
        ctx.save_for_backward(U, S, Vh)
        ctx.set_materialize_grads(False)
        return U, S, Vh

    @staticmethod
    def backward(ctx: Any, grad_U: Any, grad_S: Any, grad_Vh: Any) -> tuple[Tensor, None]:
        U, S, Vh = ctx.saved_tensors
        rank = S.shape[-1]
        U, V = U[..., :rank], Vh.mT[..., :rank]

        def through(own: Tensor, grad: Tensor, other: Tensor) -> Tensor:
            turn, scale = own.mT @ grad, S.unsqueeze(-2)
            within = own @ ((turn - turn.mT) * _inverse_gaps(S * S) * scale)
            outside = (grad - own @ turn) / scale if own.shape[-2] > rank else 0
            return (within + outside) @ other.mT

        total = (U * (0 if grad_S is None else grad_S.unsqueeze(-2))) @ V.mT
        if grad_U is not None:
            total = total + through(U, grad_U[..., :rank], V)
        if grad_Vh is not None:
            total = total + through(V, grad_Vh.mT[..., :rank], U).mT
        return total, None


@in_float32
def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    _check_matrices("svd", A)
    return SVD(*LinalgSvd.apply(A, full_matrices))


@in_float32
def svdvals(A: Tensor) -> Tensor:
    return svd(A, full_matrices=False).S


def _is_significant(S: Tensor, A: Tensor, atol: float | None, rtol: float | None) -> Tensor:
    if rtol is None:
        rtol = 0 if atol else max(A.shape[-2:]) * finfo(A.dtype).eps
    return S.gt((S[..., :1] * rtol).clamp(min=atol or 0))


@in_float32
def matrix_rank(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    return _is_significant(svdvals(A), A, atol, rtol).sum(-1)


@in_float32
def pinv(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    U, S, Vh = svd(A, full_matrices=False)
    kept = _is_significant(S, A, atol, rtol)
    return (Vh.mT * (kept / _C.where(kept, S, 1.0)).unsqueeze(-2)) @ U.mT


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    return pinv(input, rtol=rcond)


@in_float32
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Lstsq:
    """Through the SVD, so every driver gives the solution of least norm, and all four results."""
    is_vector = B.ndim == A.ndim - 1
    columns = B.unsqueeze(-1) if is_vector else B
    X, S = pinv(A, rtol=rcond) @ columns, svdvals(A)
    rank = _is_significant(S, A, None, rcond).sum(-1)
    has_residuals = A.shape[-2] > A.shape[-1] and (rank == A.shape[-1]).all()
    residuals = (A @ X - columns).square().sum(-2) if has_residuals else A.new_empty(0)
    return Lstsq(X.squeeze(-1) if is_vector else X, residuals, rank, S)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    return _C.cross(input, other, dim)


def vector_norm(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    return _C.norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    if ord == "fro":
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    matrices = A.to(dtype=dtype).movedim(tuple(dim), (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = matrices.abs().sum(-2 if abs(ord) == 1 else -1)
    else:
        raise RuntimeError(f"linalg.matrix_norm: order {ord!r} is not supported")
    result = sizes.sum(-1) if ord == "nuc" else sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    return result[..., None, None].movedim((-2, -1), tuple(dim)) if keepdim else result


def norm(
    A: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A matrix norm over two dims, and a vector norm over one, or over all without an order."""
    if ord is None:
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    dims = tuple(range(A.ndim) if dim is None else dim if isinstance(dim, (tuple, list)) else [dim])
    if len(dims) not in (1, 2):
        raise RuntimeError(f"linalg.norm: an order needs one or two dims, got {len(dims)}")
    if len(dims) == 2:
        return matrix_norm(A, ord, dims, keepdim, dtype=dtype)
    return vector_norm(A, ord, dims, keepdim, dtype=dtype)
