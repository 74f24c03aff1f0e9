from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from ..optimizer import Optimizer
from ._support import (
    Rates,
    current_rates,
    set_rate,
    snapshot,
)


class LRScheduler:
    """A subclass sets its attributes, calls `__init__` and defines `get_lr`."""

    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"resuming at last_epoch={last_epoch} needs 'initial_lr' in "
                    f"param_groups[{index}]; load the optimizer's state first"
                )
        self.base_lrs = [snapshot(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        self.step()
        self._is_initial = False

    def state_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def get_last_lr(self) -> Rates:
        return self._last_lr

    def get_lr(self) -> Rates:
        """The rates for `last_epoch`, which `step` has just advanced."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def _get_closed_form_lr(self) -> Rates:
        """The rates after a jump to `last_epoch`."""
        return self.get_lr()

    def step(self, epoch: int | None = None) -> None:
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", True):
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`, which skips "
                "the first rate of the schedule",
                stacklevel=2,
            )
        self._step_count += 1
        self._update_lr(epoch)

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._follow(self.get_lr if epoch is None else self._get_closed_form_lr)

    def _follow(self, rule: Callable[[], Rates]) -> None:
        self._get_lr_called_within_step = True
        try:
            self._set_rates(rule())
        finally:
            self._get_lr_called_within_step = False

    def _set_rates(self, rates: Rates) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_rate(group, rate)
        self._last_lr = current_rates(self.optimizer)

    def _scaled(self, factor: float) -> Rates:
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _scaled_bases(self, factor: float) -> Rates:
        return [base * factor for base in self.base_lrs]


class _LRScheduler(LRScheduler):
    """The older name."""
