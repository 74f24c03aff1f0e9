from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter
from .beta import Beta
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform
from .uniform import Uniform
from .utils import broadcast_all, euler_constant, log_beta


class Kumaraswamy(TransformedDistribution):
    """(1 - u^(1/b))^(1/a) for a uniform u, where a is `concentration1`."""

    arg_constraints = Beta.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(
            concentration1, concentration0
        )
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(
            Uniform(trivet.zeros_like(a), 1, validate_args=False), steps, validate_args
        )

    def _moment(self, order: int) -> Tensor:
        b = self.concentration0
        return b * log_beta(1 + order / self.concentration1, b).exp()

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), math.nan)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self.mean.square()

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic_number = trivet.digamma(b + 1) + euler_constant
        return 1 - 1 / b + (1 - 1 / a) * harmonic_number - (a * b).log()
