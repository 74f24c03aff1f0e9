from __future__ import annotations

import math

import trivet
from trivet import Tensor

from ._families import LocationScale
from .distribution import Shape
from .exp_family import ExponentialFamily

LOG_TWO_PI = math.log(2 * math.pi)


class Normal(LocationScale, ExponentialFamily):
    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (
            self.loc + self.scale * self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * (self._standardized(value).square() + LOG_TWO_PI) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * trivet.erfc(self._standardized(value) * -math.sqrt(0.5))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + math.sqrt(2) * self.scale * trivet.erfinv(2 * value - 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + 0.5 * (1 + LOG_TWO_PI)
