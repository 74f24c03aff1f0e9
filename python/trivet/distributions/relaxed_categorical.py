"""A differentiable stand-in for a one-hot vector: the Gumbel-softmax (Jang, Gu and Poole, 2017)."""

from __future__ import annotations

import math
from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import forwarded
from ._over_categories import OverCategories
from .distribution import Shape
from .transformed_distribution import TransformedDistribution
from .transforms import ExpTransform
from .utils import clamp_probs


class ExpRelaxedCategorical(OverCategories):
    """The logarithm of a point of the simplex."""

    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        uniform = clamp_probs(self.logits.new_empty(self._extended_shape(sample_shape)).uniform_())
        return ((self.logits - (-uniform.log()).log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        count = self.event_shape[0]
        shares = (self.logits - self.temperature * value).log_softmax(-1).sum(-1)
        return shares + (count - 1) * trivet.as_tensor(self.temperature).log() + math.lgamma(count)


class RelaxedOneHotCategorical(TransformedDistribution):
    arg_constraints = OverCategories.arg_constraints
    support = constraints.simplex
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
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
