from __future__ import annotations

import math
from typing import Any

import trivet
from trivet import Tensor
from trivet.nn.functional import binary_cross_entropy_with_logits

from . import constraints
from ._families import Trials
from .distribution import Shape
from .exp_family import ExponentialFamily
from .utils import broadcast_all


class Bernoulli(Trials, ExponentialFamily):
    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return trivet.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def _cross_entropy(self, value: Tensor) -> Tensor:
        logits, value = broadcast_all(self.logits, value)
        return binary_cross_entropy_with_logits(logits, value, reduction="none")

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(self.probs.new_tensor([0, 1]), expand)
