from __future__ import annotations

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter
from .distribution import Shape
from .exp_family import ExponentialFamily
from .utils import broadcast_all


class Gamma(ExponentialFamily):
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(
        self, concentration: Parameter, rate: Parameter, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp(min=0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        concentration = self.concentration.expand(self._extended_shape(sample_shape))
        value = trivet._standard_gamma(concentration) / self.rate
        return value.clamp(min=trivet.finfo(value.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = trivet.as_tensor(value, self.rate.dtype, self.rate.device)
        self._check(value)
        log_area = trivet.lgamma(self.concentration) - self.concentration * self.rate.log()
        return trivet.xlogy(self.concentration - 1, value) - self.rate * value - log_area

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        return trivet.igamma(self.concentration, self.rate * value)

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + trivet.lgamma(a) - (a - 1) * trivet.digamma(a) - self.rate.log()
