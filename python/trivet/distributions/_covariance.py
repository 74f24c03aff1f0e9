"""Covariance matrices, which are worked with through their Cholesky factors."""

from __future__ import annotations

import trivet
from trivet import Tensor

from . import constraints
from .distribution import Distribution
from .utils import lazy_property


def times_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrices.mT).squeeze(-2)


def whitened(lower: Tensor, columns: Tensor) -> Tensor:
    return trivet.linalg.solve_triangular(lower, columns, upper=False)


def squared_distance(lower: Tensor, vectors: Tensor) -> Tensor:
    """|L⁻¹ v|². Vectors that share a matrix are the columns of one system."""
    shared = vectors.shape[: max(vectors.dim() + 1 - lower.dim(), 0)]
    columns = vectors.reshape(shared.numel(), *vectors.shape[len(shared) :]).movedim(0, -1)
    squares = whitened(lower, columns).square().sum(-2).movedim(-1, 0)
    return squares.reshape(shared + squares.shape[1:])


def half_log_det(lower: Tensor) -> Tensor:
    return lower.diagonal(0, -2, -1).log().sum(-1)


def identity_like(matrices: Tensor) -> Tensor:
    return trivet.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)


def factor_of(name: str, matrix: Tensor) -> Tensor:
    """The Cholesky factor of the covariance, from any of the three ways to give it."""
    if name == "precision_matrix":
        # Factored in reverse order it is U Uᵀ, and the inverse of Uᵀ is lower triangular.
        upper = trivet.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1)
        return whitened(upper.mT, identity_like(matrix))
    return matrix if name == "scale_tril" else trivet.linalg.cholesky(matrix)


class Covariance(Distribution):
    """A distribution with a covariance, which can be read in any of three forms."""

    forms: dict[str, constraints.Constraint] = {
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    _unbroadcasted_scale_tril: Tensor

    def _factor(self) -> Tensor:
        """The Cholesky factor, with no more batch dims than it needs."""
        return self._unbroadcasted_scale_tril

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._batched(self._factor())

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        lower = self._factor()
        return self._batched(lower @ lower.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        lower = self._factor()
        inverse = whitened(lower, identity_like(lower))
        return self._batched(inverse.mT @ inverse)
