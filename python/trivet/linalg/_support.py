"""Checks and small matrices that the rest of the package shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _C, _host
from .._autocast import in_float32
from .._functional import broadcast_shapes
from .._python_ops import python_op
from .._tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])


class LinAlgError(RuntimeError):
    """A matrix is singular, or otherwise unfit for what was asked."""

    __module__ = "trivet.linalg"


def lapack_op(function: _Function) -> _Function:
    return python_op(in_float32(function))


def on_host(name: str, function: Callable[..., Any], *tensors: Tensor, **options: Any) -> Any:
    try:
        return _host.on_host(f"linalg.{name}", function, *tensors, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {error}") from None


def require(condition: object, name: str, message: str) -> None:
    if not condition:
        raise RuntimeError(f"linalg.{name}: {message}")


def check_shape(name: str, A: Tensor, square: bool = False) -> None:
    fits = A.ndim >= 2 and (not square or A.shape[-1] == A.shape[-2])
    require(fits, name, f"expected {'square ' * square}matrices, got shape {list(A.shape)}")


def check_matrices(name: str, A: Tensor, square: bool = False) -> None:
    check_shape(name, A, square)
    if A.dtype.to_real() not in (_C.float32, _C.float64):
        raise NotImplementedError(
            f"linalg.{name}: expected float32, float64 or a complex dtype, got {A.dtype}"
        )


def check_info(name: str, info: Tensor, problem: str) -> None:
    """`info` is LAPACK's: for each matrix zero, or else the number that goes into `problem`."""
    if info.is_meta or not _C.read_for_op(f"linalg.{name}", bool, info.any()):
        return
    at = int(info.flatten().nonzero()[0])
    which = f"in matrix {at} of the batch, " if info.ndim > 0 else ""
    raise LinAlgError(f"linalg.{name}: {which}{problem.format(int(info.flatten()[at]))}")


def broadcast_system(name: str, A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """Checks the two sides of A @ X = B, and gives them one batch shape."""
    require(
        B.dtype == A.dtype and B.ndim >= 2 and B.shape[-2] == A.shape[-2],
        name,
        "B must be matrices that fit A's, with its dtype, "
        f"got {A.dtype} {list(A.shape)} and {B.dtype} {list(B.shape)}",
    )
    batch = broadcast_shapes(A.shape[:-2], B.shape[:-2])
    return A.expand(*batch, -1, -1), B.expand(*batch, -1, -1)


def is_vector_for(A: Tensor, B: Tensor) -> bool:
    return B.ndim == 1 or B.shape == A.shape[:-1]


def identity(like: Tensor, rows: int | None = None, columns: int | None = None) -> Tensor:
    """By default it multiplies `like` from the right."""
    rows = like.shape[-1] if rows is None else rows
    columns = rows if columns is None else columns
    return _C.eye(rows, columns, dtype=like.dtype, device=like.device)


def diagonal_of(A: Tensor) -> Tensor:
    return A.diagonal(0, -2, -1)


def mirror_lower(A: Tensor) -> Tensor:
    """The Hermitian matrices with this lower triangle."""
    below = A.tril(-1)
    return below + below.mH + diagonal_of(A).real.diag_embed()


def real_like(gradient: Tensor, A: Tensor) -> Tensor:
    return gradient if A.is_complex() else gradient.real
