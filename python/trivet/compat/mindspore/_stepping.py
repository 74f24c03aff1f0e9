"""MindSpore's way to drive one of PyTorch's optimizers: by calling it with the gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trivet.optim import Optimizer


def parameters_of(optimizer: Optimizer) -> tuple[Any, ...]:
    return tuple(param for group in optimizer.param_groups for param in group["params"])


def step_with(optimizer: Any, gradients: Sequence[Any]) -> None:
    """Leaves every `.grad` as it was, and a frozen parameter alone."""
    params = parameters_of(optimizer)
    if len(gradients) != len(params):
        raise ValueError(f"there are {len(params)} parameters, got {len(gradients)} gradients")
    earlier = [param.grad for param in params]
    try:
        for param, gradient in zip(params, gradients, strict=True):
            param.grad = gradient if param.requires_grad else None
        optimizer.step()
    finally:
        for param, gradient in zip(params, earlier, strict=True):
            param.grad = gradient
