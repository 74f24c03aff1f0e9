from __future__ import annotations

import trivet
from trivet import Tensor

from . import constraints
from .distribution import Shape
from .exp_family import ExponentialFamily


class Dirichlet(ExponentialFamily):
    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.dim() < 1:
            raise ValueError("concentration must have at least one dim")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def _total(self) -> Tensor:
        return self.concentration.sum(-1, keepdim=True)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    @property
    def mode(self) -> Tensor:
        """A corner, where the density has no peak inside."""
        excess = (self.concentration - 1).clamp(min=0)
        corner = trivet.zeros_like(excess)
        corner[..., 0] = 1
        excess = trivet.where((self.concentration < 1).all(-1, keepdim=True), corner, excess)
        return excess / excess.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self._total + 1)

    def _log_area(self) -> Tensor:
        return trivet.lgamma(self.concentration).sum(-1) - trivet.lgamma(self.concentration.sum(-1))

    def _mean_log(self) -> Tensor:
        return trivet.digamma(self.concentration) - trivet.digamma(self._total)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return trivet._sample_dirichlet(
            self.concentration.expand(self._extended_shape(sample_shape))
        )

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return trivet.xlogy(self.concentration - 1, value).sum(-1) - self._log_area()

    def entropy(self) -> Tensor:
        return self._log_area() - ((self.concentration - 1) * self._mean_log()).sum(-1)
