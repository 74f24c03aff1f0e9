"""A differentiable stand-in for a coin toss (Maddison, Mnih and Teh, 2017)."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import Trials, forwarded
from .distribution import Shape
from .transformed_distribution import TransformedDistribution
from .transforms import SigmoidTransform
from .utils import probs_to_logits


class LogitRelaxedBernoulli(Trials):
    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.real
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        uniform = self.logits.new_empty(self._extended_shape(sample_shape)).uniform_()
        return (self.logits + probs_to_logits(uniform, is_binary=True)) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        noise = self.temperature * value - self.logits
        log_sigmoid = trivet.nn.functional.logsigmoid
        return log_sigmoid(noise) + log_sigmoid(-noise) + trivet.as_tensor(self.temperature).log()


class RelaxedBernoulli(TransformedDistribution):
    arg_constraints = LogitRelaxedBernoulli.arg_constraints
    support = constraints.unit_interval
    temperature = forwarded("base_dist", "temperature")
    probs = forwarded("base_dist", "probs")
    logits = forwarded("base_dist", "logits")

    def __init__(
        self,
        temperature: Tensor,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
