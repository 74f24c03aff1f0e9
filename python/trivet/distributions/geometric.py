from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import Trials
from .distribution import Shape


class Geometric(Trials):
    """The number of failures before the first success."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.nonnegative_integer

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self.probs, "the parameter probs")

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def mode(self) -> Tensor:
        return trivet.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        probs = self.probs.detach()
        noise = probs.new_empty(self._extended_shape(sample_shape))
        return (noise.uniform_(trivet.finfo(probs.dtype).tiny, 1).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return value * (-trivet.where(value == 0, 0, self.probs)).log1p() + self.probs.log()

    def entropy(self) -> Tensor:
        return -self._log_chance_of(1, self.mean)
