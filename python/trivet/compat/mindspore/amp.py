"""Mixed precision, and loss scalers for training loops that programs write themselves."""

# ruff: noqa: F401

from __future__ import annotations

from typing import Any

from ... import _lazy
from . import _checks, _scaling
from ._scaling import all_finite
from .common.dtype import float32, int32
from .common.parameter import Parameter
from .common.tensor import Tensor
from .train.amp import (
    auto_mixed_precision,
    build_train_network,
    custom_mixed_precision,
    get_black_list,
    get_white_list,
)
from .train.loss_scale_manager import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)


class LossScaler:
    def scale(self, inputs: Any) -> Any:
        raise NotImplementedError

    def unscale(self, inputs: Any) -> Any:
        raise NotImplementedError

    def adjust(self, grads_finite: Any) -> bool:
        raise NotImplementedError


class StaticLossScaler(LossScaler):
    def __init__(self, scale_value: float) -> None:
        value = float(_checks.at_least(scale_value, "scale_value", 1))
        self.scale_value = Parameter(Tensor(value, float32), "scale_value")

    def scale(self, inputs: Any) -> Any:
        return _scaling.multiplied(inputs, self.scale_value)

    def unscale(self, inputs: Any) -> Any:
        return _scaling.multiplied(inputs, 1 / self.scale_value)

    def adjust(self, grads_finite: Any) -> bool:
        return False


class DynamicLossScaler(StaticLossScaler):
    """Its state is the parameters `scale_value` and `counter`. The caller skips bad updates."""

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = _checks.whole(scale_factor, "scale_factor")
        self.scale_window = _checks.whole(scale_window, "scale_window")
        self.counter = Parameter(Tensor(0, int32), "counter")

    def adjust(self, grads_finite: Any) -> bool:
        rule = (self.scale_factor, self.scale_window)
        _scaling.adjust(self.scale_value, self.counter, grads_finite, *rule)
        return True


__getattr__ = _lazy.importer(__name__, {})
