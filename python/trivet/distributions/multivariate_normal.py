from __future__ import annotations

import trivet
from trivet import Size, Tensor

from . import constraints
from ._covariance import Covariance, factor_of, half_log_det, squared_distance, times_vectors
from ._families import the_one_given
from .distribution import Shape
from .normal import LOG_TWO_PI


class Gaussian(Covariance):
    """What follows from a mean `loc` and a covariance, however that is kept."""

    support = constraints.real_vector
    has_rsample = True
    mean = mode = property(lambda self: self.loc)
    loc: Tensor

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._factor())

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        return squared_distance(self._factor(), offsets)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        distance = self._squared_distance(value - self.loc)
        return -0.5 * (distance + self.event_shape[0] * LOG_TWO_PI) - self._half_log_det()

    def entropy(self) -> Tensor:
        entropy = self._half_log_det() + 0.5 * self.event_shape[0] * (1 + LOG_TWO_PI)
        return entropy.expand(self.batch_shape)


class MultivariateNormal(Gaussian):
    arg_constraints = {"loc": constraints.real_vector, **Covariance.forms}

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
        self._unbroadcasted_scale_tril = factor_of(name, matrix)

    @property
    def variance(self) -> Tensor:
        return self._factor().square().sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + times_vectors(self._factor(), noise)
