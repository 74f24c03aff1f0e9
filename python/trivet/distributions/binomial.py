from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter, Trials
from .distribution import Shape
from .utils import log_beta


class Binomial(Trials):
    arg_constraints = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Parameter = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._set_chance(probs, logits, total_count), validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return trivet.minimum((self.mean + self.probs).floor(), self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return trivet.binomial(self.total_count.expand(shape), self.probs.expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        failures = self.total_count - value
        log_orders = -log_beta(value + 1, failures + 1) - self.total_count.log1p()
        return log_orders + self._log_chance_of(value, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(expand=False))
        return -(log_probs.exp() * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        counts = self.total_count
        if counts.min() != counts.max():
            raise NotImplementedError("the support can be listed only for one total_count")
        return self._enumerated(trivet.arange(int(counts.max()) + 1).to(counts), expand)
