from __future__ import annotations

import math
from collections.abc import Callable

import trivet
from trivet import Tensor

from . import constraints
from ._families import LocationScale, Parameter
from .distribution import Distribution, Shape
from .utils import broadcast_all


class GeneralizedPareto(Distribution):
    """The excess over a high threshold `loc`. With a concentration of zero it is exponential."""

    arg_constraints = {**LocationScale.arg_constraints, "concentration": constraints.real}
    has_rsample = True
    mode = property(lambda self: self.loc)

    def __init__(
        self,
        loc: Parameter,
        scale: Parameter,
        concentration: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        end = self.loc - self.scale / self.concentration
        return constraints.interval(self.loc, end.masked_fill(self.concentration >= 0, math.inf))

    def _one_minus(self, order: int) -> Tensor:
        """1 - order * concentration, or NaN where the moment of that order does not exist."""
        margin = 1 - order * self.concentration
        return margin.masked_fill(margin <= 0, math.nan)

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale / self._one_minus(1)

    @property
    def variance(self) -> Tensor:
        return (self.scale / self._one_minus(1)).square() / self._one_minus(2)

    def _bent(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """function(c * x) / c, whose limit is x where the concentration c is zero."""
        is_straight = self.concentration == 0
        c = self.concentration.masked_fill(is_straight, 1)
        return trivet.where(is_straight, x, function(c * x) / c)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self.loc.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_survival_function(self, value: Tensor) -> Tensor:
        self._check(value)
        return -self._bent(trivet.log1p, (value - self.loc) / self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        return (1 + self.concentration) * self.log_survival_function(value) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def log_cdf(self, value: Tensor) -> Tensor:
        return self.cdf(value).log()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._bent(trivet.expm1, -(-value).log1p())

    def entropy(self) -> Tensor:
        return 1 + self.concentration + self.scale.log()
