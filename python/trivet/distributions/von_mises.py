from __future__ import annotations

import math

import trivet
from trivet import Tensor

from . import constraints
from ._families import Parameter
from .distribution import Distribution, Shape
from .utils import broadcast_all


class VonMises(Distribution):
    """Angles around `loc`. Its variance is the circular one."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    mean = mode = property(lambda self: self.loc)

    def __init__(
        self, loc: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        return 1 - trivet.special.i1e(self.concentration) / trivet.special.i0e(self.concentration)

    @trivet.no_grad()
    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Rejection from a wrapped Cauchy distribution (Best and Fisher, 1979)."""
        kappa = self.concentration.to("cpu", trivet.float64)
        r = (1 + (1 + 4 * kappa.square()).sqrt()) / (2 * kappa)
        angles = kappa.new_full(self._extended_shape(sample_shape), math.nan)
        waiting = (kappa > 0).expand_as(angles)
        while waiting.any():
            turn, height, side = kappa.new_empty((3, *angles.shape)).uniform_()
            z = (math.pi * turn).cos()
            cosine = (1 + r * z) / (r + z)
            c = kappa * (r - cosine)
            accepted = height <= c * (1 - c).exp()
            angles = trivet.where(accepted, (side - 0.5).sign() * cosine.acos(), angles)
            waiting = waiting & ~accepted
        return (angles.to(self.loc) + self.loc + math.pi) % (2 * math.pi) - math.pi

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        scaled_area = 2 * math.pi * trivet.special.i0e(self.concentration)
        return self.concentration * ((value - self.loc).cos() - 1) - scaled_area.log()
