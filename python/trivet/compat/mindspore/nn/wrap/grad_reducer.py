"""Combines the gradients of all ranks."""

from __future__ import annotations

from typing import Any

from ...common.tensor import Tensor
from ...communication.management import _group_named, get_group_size
from ...parallel import get_auto_parallel_context
from ..cell import Cell


class DistributedGradReducer(Cell):
    """Their sum, which with `mean` is divided by `degree`: the number of ranks, by default."""

    def __init__(
        self,
        parameters: Any,
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str | None = None,
    ) -> None:
        super().__init__(auto_prefix=False)
        if degree is not None and not 0 < degree <= get_group_size():
            raise ValueError(f"the job has {get_group_size()} ranks, got degree={degree}")
        self.mean = get_auto_parallel_context("gradients_mean") if mean is None else mean
        self.degree, self.group = degree, group

    def construct(self, grads: Any) -> Any:
        group = _group_named(self.group)
        if group is None:
            return grads
        from trivet.distributed._replicas import summed

        divisor = (self.degree or group.size()) if self.mean else 1
        return tuple(each.as_subclass(Tensor) for each in summed(grads, divisor, group))
