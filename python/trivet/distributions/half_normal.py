from __future__ import annotations

import math

from trivet import Tensor

from ._folded import Folded
from .normal import Normal


class HalfNormal(Folded):
    _unfolded = Normal

    @property
    def mean(self) -> Tensor:
        return math.sqrt(2 / math.pi) * self.scale

    @property
    def variance(self) -> Tensor:
        return (1 - 2 / math.pi) * self.scale.square()
