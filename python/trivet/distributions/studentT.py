from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._families import LocationScale, Parameter
from .chi2 import Chi2
from .distribution import Shape
from .utils import broadcast_all, log_beta


class StudentT(LocationScale):
    arg_constraints = {"df": constraints.positive, **LocationScale.arg_constraints}

    def __init__(
        self,
        df: Parameter,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return trivet.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / trivet.where(self.df > 2, self.df - 2, 1)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        normal = self.df.new_empty(self._extended_shape(sample_shape)).normal_()
        squares = Chi2(self.df, validate_args=False).rsample(sample_shape)
        return self.loc + self.scale * normal * (self.df / squares).sqrt()

    def _log_area(self) -> Tensor:
        half = trivet.full_like(self.df, 0.5)
        return (self.scale * self.df.sqrt()).log() + log_beta(self.df / 2, half)

    def log_prob(self, value: Tensor) -> Tensor:
        spread = (self._standardized(value).square() / self.df).log1p()
        return -(self.df + 1) / 2 * spread - self._log_area()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (trivet.digamma(power) - trivet.digamma(self.df / 2)) + self._log_area()
