from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter
from .beta import Beta
from .distribution import Distribution, Shape
from .transforms import CorrCholeskyTransform
from .utils import broadcast_all, log_beta


class LKJCholesky(Distribution):
    """The Cholesky factor of a correlation matrix R, with a density of det(R)^(concentration - 1).

    Its partial correlations are independent, and each is a symmetric beta variate stretched over
    (-1, 1) (Lewandowski, Kurowicka and Joe, 2009).
    """

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: Parameter = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"dim must be at least 2, got {dim}")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _beta_shapes(self) -> Tensor:
        """One for each element below the diagonal, row by row. It depends on the column alone."""
        _, columns = trivet.tril_indices(self.dim, self.dim, -1, device=self.concentration.device)
        return self.concentration.unsqueeze(-1) + (self.dim - 2 - columns) / 2

    @trivet.no_grad()
    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shapes = self._beta_shapes()
        correlations = 2 * Beta(shapes, shapes, validate_args=False).sample(sample_shape) - 1
        return CorrCholeskyTransform()(correlations.atanh())

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        shapes = self._beta_shapes()
        log_area = (log_beta(shapes, shapes) + (2 * shapes - 1) * math.log(2)).sum(-1)
        rows_below = trivet.arange(self.dim - 1, -1, -1, device=value.device)
        powers = 2 * (self.concentration.unsqueeze(-1) - 1) + rows_below
        return (powers * value.diagonal(0, -2, -1).log()).sum(-1) - log_area
