from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from .distribution import Distribution, _Undefined
from .utils import _sum_rightmost


class ExponentialFamily(Distribution):
    """A density exp(<t(x), θ> - F(θ) + k(x)), whose entropy and divergence follow from F."""

    _natural_params: Any = _Undefined()
    _mean_carrier_measure: Any = _Undefined()

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        raise self._lacks("_log_normalizer")

    def _tangent_at(self, point: Any) -> Tensor:
        """The plane that touches F at this distribution's θ, evaluated at another θ."""
        own = self._natural_params
        slopes = trivet.func.grad(lambda theta: self._log_normalizer(*theta).sum())(tuple(own))
        height = self._log_normalizer(*own)
        for slope, start, end in zip(slopes, own, point, strict=True):
            rise = slope * (end - start)
            height = height + _sum_rightmost(rise, start.dim() - len(self.batch_shape))
        return height

    def entropy(self) -> Tensor:
        return self._tangent_at([0] * len(self._natural_params)) - self._mean_carrier_measure
