from __future__ import annotations

import trivet
from trivet import Tensor
from trivet.nn.functional import one_hot

from . import constraints
from ._over_categories import OverCategories
from .distribution import Shape


class OneHotCategorical(OverCategories):
    support = constraints.one_hot
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._encoded(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _encoded(self, categories: Tensor) -> Tensor:
        return one_hot(categories, self.event_shape[0]).to(self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._encoded(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(trivet.eye(self.event_shape[0]).to(self.probs), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A sample passes its gradient on to the probabilities (Bengio and others, 2013)."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
