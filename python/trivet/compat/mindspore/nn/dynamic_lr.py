"""Lists of one learning rate for each step. A rate changes only between epochs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _checks


def _periods(steps: int, step_per_epoch: int, epochs: int, is_stair: bool = False) -> list[float]:
    """For each step, how many periods of `epochs` lie before its epoch."""
    _checks.whole(step_per_epoch, "step_per_epoch")
    _checks.whole(epochs, "the number of epochs")
    begun = (step // step_per_epoch for step in range(_checks.whole(steps, "total_step")))
    return [epoch // epochs if is_stair else epoch / epochs for epoch in begun]


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    if len(milestone) != len(learning_rates) or list(milestone) != sorted(milestone):
        raise ValueError(
            f"expected a rising milestone for each of {learning_rates}, got {milestone}"
        )
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        rates += [rate] * (end - len(rates))
    return rates


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    periods = _periods(total_step, step_per_epoch, decay_epoch, is_stair)
    return [learning_rate * decay_rate**t for t in periods]


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    periods = _periods(total_step, step_per_epoch, decay_epoch, is_stair)
    return [learning_rate * math.exp(-decay_rate * decay_epoch * t) for t in periods]


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    periods = _periods(total_step, step_per_epoch, decay_epoch, is_stair)
    return [learning_rate / (1 + decay_rate * t) for t in periods]


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    _checks.positive(max_lr - min_lr, "max_lr - min_lr")
    periods = _periods(total_step, step_per_epoch, decay_epoch)
    return [min_lr + (max_lr - min_lr) * math.cos(math.pi / 2 * min(t, 1)) ** 2 for t in periods]


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    periods = _periods(total_step, step_per_epoch, decay_epoch)
    done = (t / max(math.ceil(t), 1) if update_decay_epoch else min(t, 1) for t in periods)
    span = learning_rate - end_learning_rate
    return [end_learning_rate + span * (1 - t) ** power for t in done]


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    return [learning_rate * min(t, 1) for t in _periods(total_step, step_per_epoch, warmup_epoch)]
