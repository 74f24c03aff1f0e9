from __future__ import annotations

from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from ._families import Parameter
from .dirichlet import Dirichlet
from .distribution import Shape
from .exp_family import ExponentialFamily
from .utils import broadcast_all


def _first_of(name: str) -> Any:
    return property(lambda self: getattr(self._dirichlet, name)[..., 0])


class Beta(ExponentialFamily):
    """The first part of a Dirichlet distribution with two."""

    arg_constraints = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True

    concentration1 = _first_of("concentration")
    concentration0 = property(lambda self: self._dirichlet.concentration[..., 1])
    mean = _first_of("mean")
    mode = _first_of("mode")
    variance = _first_of("variance")

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        both = trivet.stack(broadcast_all(concentration1, concentration0), -1)
        self._dirichlet = Dirichlet(both, validate_args=False)
        super().__init__(both.shape[:-1], validate_args=validate_args)

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        return {"_dirichlet": self._dirichlet.expand(batch_shape)}

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return self._dirichlet.log_prob(trivet.stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
