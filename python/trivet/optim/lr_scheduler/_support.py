"""The curves that schedules follow, and their access to an optimizer's parameter groups."""

from __future__ import annotations

import math
import types
from collections.abc import Sequence
from typing import Any

from trivet import Tensor

from ..optimizer import Optimizer

Rates = list[Any]  # one number or one-element tensor for each parameter group
PerGroup = float | Sequence[float]


def linear_between(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


def cosine_between(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def check_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}")


def per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    values = list(value) if isinstance(value, (list, tuple)) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} needs a value for each of {count} groups, got {len(values)}")
    return values


def snapshot(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def current_rates(optimizer: Optimizer) -> list[Any]:
    return [snapshot(group["lr"]) for group in optimizer.param_groups]


def set_rate(group: dict[str, Any], rate: Any) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(float(rate))
    else:
        group["lr"] = rate


def uses_beta1(optimizer: Optimizer) -> bool:
    """Whether the optimizer's momentum is the first of its `betas`."""
    if "momentum" not in optimizer.defaults and "betas" not in optimizer.defaults:
        raise ValueError("cycle_momentum needs an optimizer that has `momentum` or `betas`")
    return "betas" in optimizer.defaults


def set_momentum(group: dict[str, Any], momentum: float, as_beta1: bool) -> None:
    if as_beta1:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


def state_of(function: Any) -> dict[str, Any] | None:
    """A callable object's attributes go in a checkpoint, but no code does."""
    if isinstance(function, types.FunctionType) or not hasattr(function, "__dict__"):
        return None
    return dict(vars(function))
