from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from . import constraints
from ._families import Trials
from .distribution import Shape
from .exp_family import ExponentialFamily

# Below this size of the logits, the closed forms lose more digits than their series do.
_SERIES_BELOW = 0.1


class ContinuousBernoulli(Trials, ExponentialFamily):
    """A density on [0, 1] proportional to exp(logits * x) (Loaiza-Ganem and Cunningham, 2019)."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        probs: Any = None,
        logits: Any = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    def _split(self, below: float = _SERIES_BELOW) -> tuple[Tensor, Tensor]:
        """Where the logits are small, and the logits with those replaced by a harmless 1."""
        is_small = self.logits.abs() < below
        return is_small, self.logits.masked_fill(is_small, 1)

    @property
    def mean(self) -> Tensor:
        (is_small, far), x = self._split(), self.logits
        series = x / 12 - x**3 / 720 + x**5 / 30240
        return trivet.where(is_small, series, 0.5 / (far / 2).tanh() - 1 / far) + 0.5

    @property
    def variance(self) -> Tensor:
        (is_small, far), x = self._split(), self.logits
        closed = far**-2 - 0.25 / (far / 2).sinh().square()
        return trivet.where(is_small, 1 / 12 - x**2 / 240 + x**4 / 6048, closed)

    def _log_area(self) -> Tensor:
        (is_small, far), x = self._split(), self.logits
        closed = far.relu() + (-(-far.abs()).expm1() / far.abs()).log()
        return trivet.where(is_small, x / 2 + x**2 / 24 - x**4 / 2880 + x**6 / 181440, closed)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self.logits.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return self.logits * value - self._log_area()

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        is_flat, far = self._split(below=1e-8)
        return trivet.where(is_flat, value, (far * value).expm1() / far.expm1()).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        is_flat, far = self._split(below=1e-8)
        return trivet.where(is_flat, value, (value * far.expm1()).log1p() / far)

    def entropy(self) -> Tensor:
        return self._log_area() - self.logits * self.mean
