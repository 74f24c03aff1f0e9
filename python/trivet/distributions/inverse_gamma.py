from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter, forwarded
from .gamma import Gamma
from .transformed_distribution import TransformedDistribution
from .transforms import PowerTransform


class InverseGamma(TransformedDistribution):
    arg_constraints = Gamma.arg_constraints
    support = constraints.positive
    concentration = forwarded("base_dist", "concentration")
    rate = forwarded("base_dist", "rate")

    def __init__(
        self, concentration: Parameter, rate: Parameter, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @property
    def mean(self) -> Tensor:
        return trivet.where(self.concentration > 1, self.rate / (self.concentration - 1), math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        a = self.concentration
        return trivet.where(a > 2, (self.rate / (a - 1)).square() / (a - 2), math.inf)

    def entropy(self) -> Tensor:
        mean_log = self.rate.log() - trivet.digamma(self.concentration)
        return self.base_dist.entropy() + 2 * mean_log
