from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._over_categories import OverCategories
from .binomial import Binomial
from .distribution import Shape


class Multinomial(OverCategories):
    """How often each category comes up in `total_count` draws."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"total_count must be one int, got {total_count!r}")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        draws = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = draws.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add_(-1, draws, trivet.ones_like(draws)).to(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        logits = trivet.where((value == 0) & self.logits.isinf(), 0, self.logits)
        log_orders = trivet.lgamma(value.sum(-1) + 1) - trivet.lgamma(value + 1).sum(-1)
        return log_orders + (value * logits).sum(-1)

    def entropy(self) -> Tensor:
        # Each count alone is binomial, which gives the mean logarithm of its factorial.
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal.enumerate_support(expand=False)
        log_factorials = trivet.lgamma(counts + 1)
        mean_logs = (marginal.log_prob(counts).exp() * log_factorials).sum((0, -1))
        return self.total_count * self._categorical.entropy() + mean_logs - log_factorials[-1].sum()
