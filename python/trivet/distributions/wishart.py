from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._covariance import Covariance, factor_of, half_log_det, whitened
from ._families import Parameter, the_one_given
from .chi2 import Chi2
from .distribution import Shape
from .exp_family import ExponentialFamily


class Wishart(Covariance, ExponentialFamily):
    """The sum of x xᵀ over `df` centred normal vectors x with this covariance."""

    support = constraints.positive_definite
    has_rsample = True

    def __init__(
        self,
        df: Parameter,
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
        if matrix.dim() < 2:
            raise ValueError(f"{name} must hold matrices, got sizes {list(matrix.shape)}")
        df = trivet.as_tensor(df, matrix.dtype, matrix.device)
        batch_shape = trivet.broadcast_shapes(df.shape, matrix.shape[:-2])
        self.df = df.expand(batch_shape)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, matrix.shape[-2:], validate_args)
        self._unbroadcasted_scale_tril = factor_of(name, matrix)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return Covariance.forms | {"df": constraints.greater_than(self.event_shape[-1] - 1)}

    def _scaled(self, factor: Tensor) -> Tensor:
        return factor[..., None, None] * self.covariance_matrix

    @property
    def mean(self) -> Tensor:
        return self._scaled(self.df)

    @property
    def mode(self) -> Tensor:
        return self._scaled(self._power().masked_fill(self._power() <= 0, math.nan))

    @property
    def variance(self) -> Tensor:
        own = self.covariance_matrix.diagonal(0, -2, -1).unsqueeze(-1)
        return self.df[..., None, None] * (self.covariance_matrix.square() + own * own.mT)

    def _power(self) -> Tensor:
        """Of the determinant of a sample's factor, in the density."""
        return self.df - self.event_shape[0] - 1

    def _df_of_rows(self) -> Tensor:
        return self.df.unsqueeze(-1) - trivet.arange(self.event_shape[0], device=self.df.device)

    def _log_area(self) -> Tensor:
        size = self.event_shape[0]
        scale = half_log_det(self._factor()) + size * math.log(2) / 2
        return self.df * scale + trivet.mvlgamma(self.df / 2, size)

    def rsample(self, sample_shape: Shape = (), max_try_correction: int | None = None) -> Tensor:
        """By Bartlett's decomposition. A sample that rounds to a singular matrix is not redrawn."""
        diagonal = Chi2(self._df_of_rows(), validate_args=False).rsample(sample_shape).sqrt()
        below = diagonal.new_empty(self._extended_shape(sample_shape)).normal_().tril(-1)
        factor = self._factor() @ (below + diagonal.diag_embed())
        return factor @ factor.mT

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        factor = trivet.linalg.cholesky(value)
        trace = whitened(self._factor(), factor).square().sum((-2, -1))
        return self._power() * half_log_det(factor) - trace / 2 - self._log_area()

    def _cross_entropy(self, other: Wishart) -> Tensor:
        """The mean of `-other.log_prob` over this one's samples."""
        mean_logs = (trivet.digamma(self._df_of_rows() / 2) + math.log(2)).sum(-1) / 2
        mean_half_log_det = mean_logs + half_log_det(self._factor())
        mean_trace = self.df * whitened(other._factor(), self._factor()).square().sum((-2, -1))
        return other._log_area() + mean_trace / 2 - other._power() * mean_half_log_det

    def entropy(self) -> Tensor:
        return self._cross_entropy(self)
