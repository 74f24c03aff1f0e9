"""Cells that compute the learning rate from an optimizer's step count."""

from __future__ import annotations

import math
from typing import Any

import trivet

from .. import _checks
from ..common.dtype import float32
from .cell import Cell


class LearningRateSchedule(Cell):
    """`construct` takes the number of steps so far, as a tensor."""


class _Decay(LearningRateSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        self.learning_rate = _checks.positive(learning_rate, "learning_rate")
        self.decay_rate = _checks.positive(decay_rate, "decay_rate")
        self.decay_steps, self.is_stair = _checks.whole(decay_steps, "decay_steps"), is_stair

    def _periods(self, global_step: Any) -> Any:
        periods = global_step.to(float32) / self.decay_steps
        return trivet.floor(periods) if self.is_stair else periods


class ExponentialDecayLR(_Decay):
    def construct(self, global_step: Any) -> Any:
        return self.learning_rate * self.decay_rate ** self._periods(global_step)


class NaturalExpDecayLR(_Decay):
    def construct(self, global_step: Any) -> Any:
        steps = self._periods(global_step) * self.decay_steps
        return self.learning_rate * trivet.exp(-self.decay_rate * steps)


class InverseDecayLR(_Decay):
    def construct(self, global_step: Any) -> Any:
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


def _progress(global_step: Any, steps: Any) -> Any:
    return trivet.clamp(global_step.to(float32) / steps, max=1)


class CosineDecayLR(LearningRateSchedule):
    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        if not 0 <= min_lr < max_lr:
            raise ValueError(f"min_lr must be from 0 to below max_lr, got {min_lr} and {max_lr}")
        self.min_lr, self.max_lr = min_lr, max_lr
        self.decay_steps = _checks.whole(decay_steps, "decay_steps")

    def construct(self, global_step: Any) -> Any:
        wave = 1 + trivet.cos(math.pi * _progress(global_step, self.decay_steps))
        return self.min_lr + (self.max_lr - self.min_lr) / 2 * wave


class PolynomialDecayLR(LearningRateSchedule):
    """With `update_decay_steps`, the decay is stretched by `decay_steps` whenever it would end."""

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        self.start_learning_rate = _checks.positive(learning_rate, "learning_rate")
        self.end_learning_rate = _checks.at_least(end_learning_rate, "end_learning_rate")
        self.decay_steps = _checks.whole(decay_steps, "decay_steps")
        self.power, self.update_decay_steps = _checks.positive(power, "power"), update_decay_steps

    def construct(self, global_step: Any) -> Any:
        steps: Any = self.decay_steps
        if self.update_decay_steps:
            steps = steps * trivet.clamp(trivet.ceil(global_step.to(float32) / steps), min=1)
        left = (1 - _progress(global_step, steps)) ** self.power
        return self.end_learning_rate + (self.start_learning_rate - self.end_learning_rate) * left


class WarmUpLR(LearningRateSchedule):
    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = _checks.at_least(learning_rate, "learning_rate")
        self.warmup_steps = _checks.whole(warmup_steps, "warmup_steps")

    def construct(self, global_step: Any) -> Any:
        return self.learning_rate * _progress(global_step, self.warmup_steps)
