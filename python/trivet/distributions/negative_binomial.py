from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter, Trials
from .distribution import Shape
from .gamma import Gamma
from .utils import log_beta


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Parameter,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._set_chance(probs, logits, total_count), validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1).relu() * self.logits.exp()).floor()

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 + self.logits.exp())

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        rates = Gamma(self.total_count, (-self.logits).exp(), validate_args=False)
        return trivet.poisson(rates.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        trials = self.total_count + value
        log_orders = -log_beta(value + 1, self.total_count) - trials.log()
        return log_orders.masked_fill(trials == 0, 0) + self._log_chance_of(value, self.total_count)
