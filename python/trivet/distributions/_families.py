"""The parameters that several distributions share."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from .distribution import Distribution
from .utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits

Parameter = Tensor | float


def the_one_given(**options: Any) -> tuple[str, Any]:
    given = [(name, value) for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise ValueError(f"exactly one of {' and '.join(options)} must be given, got {len(given)}")
    return given[0]


def forwarded(holder: str, name: str) -> Any:
    """A property that reads `name` from the distribution in the attribute `holder`."""
    return property(lambda self: getattr(getattr(self, holder), name))


class LocationScale(Distribution):
    """loc + scale * x, for a fixed distribution of x that is symmetric about zero."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    def _standardized(self, value: Tensor) -> Tensor:
        self._check(value)
        return (value - self.loc) / self.scale


class Trials(Distribution):
    """Trials whose chance of success is given either as `probs` or as `logits`."""

    def _set_chance(self, probs: Any, logits: Any, count: Any = None) -> Size:
        """Also sets `total_count`, if there is one, and returns the shape of the batch."""
        name, chance = the_one_given(probs=probs, logits=logits)
        (chance,) = broadcast_all(chance)
        if count is not None:
            chance, count = broadcast_all(chance, count)
            self.total_count = count.to(chance.dtype)
        setattr(self, name, chance)
        self._given = name
        return chance.shape

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def param_shape(self) -> Size:
        return self.batch_shape

    def _log_chance_of(self, successes: Any, failures: Any) -> Tensor:
        """Of one particular order of the outcomes."""
        log_sigmoid = trivet.nn.functional.logsigmoid
        return successes * log_sigmoid(self.logits) + failures * log_sigmoid(-self.logits)
