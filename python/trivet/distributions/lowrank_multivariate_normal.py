from __future__ import annotations

import trivet
from trivet import Tensor

from . import constraints
from ._covariance import half_log_det, identity_like, squared_distance, times_vectors
from .distribution import Shape
from .multivariate_normal import Gaussian


class LowRankMultivariateNormal(Gaussian):
    """The covariance is W Wᵀ + D. By Woodbury's identity, only I + Wᵀ D⁻¹ W needs factoring."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event = loc.shape[-1:]
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            sizes = [list(x.shape) for x in (loc, cov_factor, cov_diag)]
            raise ValueError(
                f"the sizes must be [..., n], [..., n, rank] and [..., n], got {sizes}"
            )
        batch = trivet.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        super().__init__(batch, event, validate_args)
        self._low_rank, self._diagonal = cov_factor, cov_diag
        self._scaled = cov_factor.mT / cov_diag.unsqueeze(-2)
        self._capacitance_tril = trivet.linalg.cholesky(
            self._scaled @ cov_factor + identity_like(cov_factor)
        )

    def _factor(self) -> Tensor:
        covariance = self._low_rank @ self._low_rank.mT + self._diagonal.diag_embed()
        return trivet.linalg.cholesky(covariance)

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._capacitance_tril) + 0.5 * self._diagonal.log().sum(-1)

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        explained = squared_distance(self._capacitance_tril, times_vectors(self._scaled, offsets))
        return (offsets.square() / self._diagonal).sum(-1) - explained

    @property
    def variance(self) -> Tensor:
        return (self._low_rank.square().sum(-1) + self._diagonal).expand(self._extended_shape())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        shared = self.loc.new_empty(shape[:-1] + self.cov_factor.shape[-1:]).normal_()
        own = self.loc.new_empty(shape).normal_()
        return self.loc + times_vectors(self._low_rank, shared) + self._diagonal.sqrt() * own
