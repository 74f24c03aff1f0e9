"""What the layers share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...common.initializer import Uniform, initializer
from ...common.parameter import Parameter
from ..cell import Cell


def new_parameter(
    init: Any, shape: Any, dtype: Any, name: str | None = None, requires_grad: bool = True
) -> Parameter:
    return Parameter(initializer(init, shape, dtype), name, requires_grad)


def or_default(init: Any, fan_in: int) -> Any:
    """Weights and biases start uniform within 1 / sqrt(fan_in) unless `init` is given."""
    return Uniform(1 / math.sqrt(fan_in)) if init is None else init


class Function(Cell):
    """A layer that is one op. The settings become attributes, and follow the input in its call."""

    def __init__(self, function: Callable[..., Any], **settings: Any) -> None:
        super().__init__()
        self._function = function
        self._setting_names = tuple(settings)
        self.__dict__.update(settings)

    def construct(self, x: Any, /) -> Any:
        return self._function(x, *[self.__dict__[name] for name in self._setting_names])
