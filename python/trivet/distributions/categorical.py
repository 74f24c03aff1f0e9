from __future__ import annotations

import math
from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from ._families import the_one_given
from .distribution import Distribution, Shape
from .utils import lazy_property, logits_to_probs, probs_to_logits


class Categorical(Distribution):
    """A position in the last dim of `probs` or of `logits`, which need not be normalized."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    has_enumerate_support = True

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        name, given = the_one_given(probs=probs, logits=logits)
        if given.dim() < 1:
            raise ValueError(f"{name} must have at least one dim")
        if probs is None:
            self.logits = logits - logits.logsumexp(-1, keepdim=True)
        else:
            self.probs = probs / probs.sum(-1, keepdim=True)
        self._num_events = given.shape[-1]
        super().__init__(given.shape[:-1], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @lazy_property
    def probs(self) -> Any:
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Any:
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> Size:
        return Size((*self.batch_shape, self._num_events))

    @property
    def mean(self) -> Tensor:
        """Categories are not numbers."""
        return self.probs.new_full(self.batch_shape, math.nan)

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        rows = self.probs.reshape(-1, self._num_events)
        draws = trivet.multinomial(rows, math.prod(sample_shape), replacement=True)
        return draws.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        shape = trivet.broadcast_shapes(value.shape, self.batch_shape)
        positions = value.long().expand(shape).unsqueeze(-1)
        return self.logits.expand(*shape, self._num_events).gather(-1, positions).squeeze(-1)

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=trivet.finfo(self.logits.dtype).min)
        return -(self.probs * finite).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(trivet.arange(self._num_events, device=self.probs.device), expand)
