from __future__ import annotations

import trivet
from trivet import Tensor

from ._families import LocationScale
from .distribution import Shape


class Laplace(LocationScale):
    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def _quantile(self, signed: Tensor) -> Tensor:
        """`signed` is from -1 to 1."""
        return self.loc - self.scale * signed.sign() * (-signed.abs()).log1p()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape))
        return self._quantile(noise.uniform_(trivet.finfo(noise.dtype).eps - 1, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return 0.5 * (1 - z.sign() * (-z.abs()).expm1())

    def icdf(self, value: Tensor) -> Tensor:
        return self._quantile(2 * value - 1)

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1
