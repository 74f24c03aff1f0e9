"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from .. import _C
from .._python_ops import python_op
from .._tensor import Tensor
from ._solving import inv_ex
from ._spectral import svdvals
from ._support import check_matrices, check_shape, require


def _in_dtype(name: str, x: Tensor, dtype: _C.dtype | None) -> Tensor:
    is_inexact = x.is_floating_point() or x.is_complex()
    require(is_inexact, name, f"expected a floating-point or complex tensor, got {x.dtype}")
    if dtype is None:
        return x
    fits = dtype.is_complex == x.is_complex() and _C.promote_types(x.dtype, dtype) == dtype
    require(fits, name, f"dtype must be of the kind of {x.dtype} and no narrower, got {dtype}")
    return x.to(dtype)


@python_op
def vector_norm(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    return _C.norm(_in_dtype("vector_norm", x, dtype), ord, dim, keepdim)


@python_op
def matrix_norm(
    A: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    check_shape("matrix_norm", A)
    require(len(dim) == 2, "matrix_norm", f"dim must be two dims, got {dim}")
    A = _in_dtype("matrix_norm", A, dtype)
    if ord == "fro":
        return _C.norm(A, 2, dim, keepdim)
    orders = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    require(ord in orders, "matrix_norm", f"ord must be one of {orders}, got {ord!r}")
    matrices = A.movedim(tuple(dim), (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    else:
        sizes = _C.norm(matrices, 1, -2 if abs(ord) == 1 else -1)
    if ord == "nuc" or (ord > 0 and sizes.shape[-1] == 0):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    return result[..., None, None].movedim((-2, -1), tuple(dim)) if keepdim else result


@python_op
def norm(
    A: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A matrix norm over two dims, and a vector norm over one, or over all without an order."""
    if ord is None:
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    dims = tuple(range(A.ndim) if dim is None else dim if isinstance(dim, (tuple, list)) else [dim])
    require(len(dims) in (1, 2), "norm", f"an order needs one or two dims, got {len(dims)}")
    if len(dims) == 2 or isinstance(ord, str):
        return matrix_norm(A, ord, dims, keepdim, dtype=dtype)
    return vector_norm(A, ord, dims, keepdim, dtype=dtype)


@python_op
def cond(A: Tensor, p: Any = None) -> Tensor:
    check_matrices("cond", A, square=p not in (None, 2, -2))
    if A.numel() == 0:
        return A.real.new_zeros(A.shape[:-2])
    if p in (None, 2, -2):
        S = svdvals(A)
        return S[..., -1] / S[..., 0] if p == -2 else S[..., 0] / S[..., -1]
    inverse, info = inv_ex(A)
    is_singular = info != 0
    product = matrix_norm(A, p) * matrix_norm(
        inverse.masked_fill(is_singular[..., None, None], 0), p
    )
    return product.masked_fill(is_singular, math.inf)
