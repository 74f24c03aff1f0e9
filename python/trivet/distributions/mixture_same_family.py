from __future__ import annotations

from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from .categorical import Categorical
from .distribution import Distribution, Shape


class MixtureSameFamily(Distribution):
    """A Categorical chooses among the components, which lie along their batch's last dim."""

    arg_constraints: dict[str, constraints.Constraint] = {}

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        chooser, components = mixture_distribution, component_distribution
        if not isinstance(chooser, Categorical) or not isinstance(components, Distribution):
            kinds = f"{type(chooser).__name__} and {type(components).__name__}"
            raise ValueError(f"a mixture takes a Categorical and a Distribution, got {kinds}")
        weights, batch = chooser.param_shape, components.batch_shape
        pairs = zip(reversed(weights), reversed(batch), strict=False)
        if weights[-1:] != batch[-1:] or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"the weights must fit the components, got {list(weights)} for {list(batch)}"
            )
        self.mixture_distribution, self.component_distribution = chooser, components
        super().__init__(batch[:-1], components.event_shape, validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    @property
    def _component_dim(self) -> int:
        return -1 - len(self.event_shape)

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        components = self.component_distribution
        return {
            "mixture_distribution": self.mixture_distribution.expand(batch_shape),
            "component_distribution": components.expand(batch_shape + components.batch_shape[-1:]),
        }

    def _averaged(self, of_each: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        weights = weights.reshape(*weights.shape, *[1] * len(self.event_shape))
        return (weights * of_each).sum(self._component_dim)

    @property
    def mean(self) -> Tensor:
        return self._averaged(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self.component_distribution.mean - self.mean.unsqueeze(self._component_dim)
        return self._averaged(self.component_distribution.variance + offsets.square())

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        choices = self.mixture_distribution.expand(self.batch_shape).sample(sample_shape)
        choices = choices.reshape((*choices.shape, *[1] * -self._component_dim))
        candidates = self.component_distribution.sample(sample_shape)
        chosen = trivet.take_along_dim(candidates, choices, self._component_dim)
        return chosen.squeeze(self._component_dim)

    def log_prob(self, x: Tensor) -> Tensor:
        self._check(x)
        of_each = self.component_distribution.log_prob(x.unsqueeze(self._component_dim))
        return (of_each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, x: Tensor) -> Tensor:
        return self._averaged(self.component_distribution.cdf(x.unsqueeze(self._component_dim)))

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )
