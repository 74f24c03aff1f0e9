from __future__ import annotations

import math

import trivet
from trivet import Tensor

from ._families import LocationScale
from .distribution import Shape


class Cauchy(LocationScale):
    @property
    def mean(self) -> Tensor:
        return trivet.full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return trivet.full_like(self.loc, math.inf)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (
            self.loc + self.scale * self.loc.new_empty(self._extended_shape(sample_shape)).cauchy_()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 + self._standardized(value).atan() / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()
