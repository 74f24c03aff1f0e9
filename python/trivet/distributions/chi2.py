from __future__ import annotations

from typing import Any

from trivet import Size, Tensor

from . import constraints
from ._families import Parameter
from .gamma import Gamma


class Chi2(Gamma):
    arg_constraints = {"df": constraints.positive}

    def __init__(self, df: Parameter, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        return 2 * self.concentration

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        return {name: getattr(self, name).expand(batch_shape) for name in Gamma.arg_constraints}
