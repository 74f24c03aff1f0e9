from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from .distribution import Distribution, Shape
from .independent import Independent
from .transforms import ComposeTransform, Transform
from .utils import _sum_rightmost


class TransformedDistribution(Distribution):
    """The distribution of f(x), for invertible transforms f and x from the base."""

    arg_constraints: dict[str, Any] = {}

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        listed = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(listed, list) or not all(isinstance(f, Transform) for f in listed):
            raise ValueError(f"transforms must be a Transform or a list of them, got {transforms}")
        self.transforms = listed
        whole, base = ComposeTransform(listed), base_distribution
        shape, event_dim = base._extended_shape(), len(base.event_shape)
        if len(shape) < (needed := whole.domain.event_dim):
            raise ValueError(
                f"the transforms need {needed} dims, got a base of sizes {list(shape)}"
            )
        result = whole.forward_shape(shape)
        if (source := whole.inverse_shape(result)) != shape:
            base = base.expand(source[: len(source) - event_dim])
        self.base_dist: Any = Independent(base, needed - event_dim) if needed > event_dim else base
        kept = len(result) - whole.codomain.event_dim - max(event_dim - needed, 0)
        super().__init__(result[:kept], result[kept:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        return self.base_dist.has_rsample

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        allowed = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        missing = len(self.event_shape) - allowed.event_dim
        return constraints.independent(allowed, missing) if missing > 0 else allowed

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        source = ComposeTransform(self.transforms).inverse_shape(batch_shape + self.event_shape)
        base = self.base_dist.expand(source[: len(source) - len(self.base_dist.event_shape)])
        return super()._expanded(batch_shape) | {"base_dist": base}

    def _pushed(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with trivet.no_grad():
            return self._pushed(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._pushed(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        event_dim, stretch = len(self.event_shape), 0
        for transform in reversed(self.transforms):
            source = transform.inv(value)
            unseen = event_dim - transform.codomain.event_dim
            stretch = stretch + _sum_rightmost(
                transform.log_abs_det_jacobian(source, value), unseen
            )
            value, event_dim = source, transform.domain.event_dim + unseen
        unseen = event_dim - len(self.base_dist.event_shape)
        return _sum_rightmost(self.base_dist.log_prob(value), unseen) - stretch

    def _oriented(self, probability: Tensor) -> Tensor:
        """A decreasing map swaps the tails."""
        sign = ComposeTransform(self.transforms).sign
        is_increasing = isinstance(sign, int) and sign == 1
        return probability if is_increasing else 0.5 + sign * (probability - 0.5)

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        return self._oriented(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._pushed(self.base_dist.icdf(self._oriented(value)))
