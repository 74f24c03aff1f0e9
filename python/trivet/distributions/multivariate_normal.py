from __future__ import annotations

from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from ._families import the_one_given
from .distribution import Distribution, Shape
from .normal import LOG_TWO_PI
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


class Gaussian(Distribution):
    """What follows from a mean `loc` and a covariance, however that is kept."""

    support = constraints.real_vector
    has_rsample = True
    mean = mode = property(lambda self: self.loc)
    loc: Tensor

    def _factor(self) -> Tensor:
        """The Cholesky factor, with no more batch dims than it needs."""
        raise NotImplementedError

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._factor())

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        return squared_distance(self._factor(), offsets)

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand(self._extended_shape() + self.event_shape)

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

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        distance = self._squared_distance(value - self.loc)
        return -0.5 * (distance + self.event_shape[0] * LOG_TWO_PI) - self._half_log_det()

    def entropy(self) -> Tensor:
        entropy = self._half_log_det() + 0.5 * self.event_shape[0] * (1 + LOG_TWO_PI)
        return entropy.expand(self.batch_shape)


class MultivariateNormal(Gaussian):
    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = the_one_given(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        if loc.dim() < 1 or matrix.dim() < 2:
            raise ValueError(
                f"loc must hold vectors and {name} matrices, got sizes {list(loc.shape)} and "
                f"{list(matrix.shape)}"
            )
        batch_shape: Size = trivet.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch_shape, -1)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        self._unbroadcasted_scale_tril: Any = factor_of(name, matrix)

    def _factor(self) -> Tensor:
        return self._unbroadcasted_scale_tril

    @property
    def variance(self) -> Tensor:
        return self._factor().square().sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + times_vectors(self._factor(), noise)
