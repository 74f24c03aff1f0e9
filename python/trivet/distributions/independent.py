from __future__ import annotations

from typing import Any

from trivet import Size, Tensor

from . import constraints
from ._families import forwarded
from .distribution import Distribution, Shape
from .utils import _sum_rightmost


class Independent(Distribution):
    """Counts the last dims of a batch as part of the event, so `log_prob` sums over them."""

    arg_constraints: dict[str, constraints.Constraint] = {}
    has_rsample = forwarded("base_dist", "has_rsample")
    mean = forwarded("base_dist", "mean")
    mode = forwarded("base_dist", "mode")
    variance = forwarded("base_dist", "variance")

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch, event = base_distribution.batch_shape, base_distribution.event_shape
        if (kept := len(batch) - reinterpreted_batch_ndims) < 0:
            raise ValueError(
                f"reinterpreted_batch_ndims must be at most the batch's {len(batch)}, got "
                f"{reinterpreted_batch_ndims}"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.has_enumerate_support = kept == len(batch) and base_distribution.has_enumerate_support
        super().__init__(batch[:kept], batch[kept:] + event, validate_args)

    def __class_getitem__(cls, base: Any) -> type:
        return cls

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        allowed, count = self.base_dist.support, self.reinterpreted_batch_ndims
        return constraints.independent(allowed, count) if count else allowed

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        reinterpreted = self.event_shape[: self.reinterpreted_batch_ndims]
        return {"base_dist": self.base_dist.expand(batch_shape + reinterpreted)}

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("the support of several independent parts cannot be listed")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
