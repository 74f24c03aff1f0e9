from __future__ import annotations

from ._families import forwarded
from ._folded import Folded
from .cauchy import Cauchy


class HalfCauchy(Folded):
    _unfolded = Cauchy
    mean = variance = forwarded("base_dist", "variance")  # infinite
