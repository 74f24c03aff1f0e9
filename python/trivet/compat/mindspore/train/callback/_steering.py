"""Callbacks that change the learning rate, or stop a run."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import trivet

from ... import _checks
from ...common.parameter import Parameter
from ._callback import Callback, RunContext, mean_loss

_BETTER_WHEN_LOWER = ("loss", "eval_loss", "mae", "mse", "MAE", "MSE", "perplexity")


def _constant_rate(state: Any) -> Parameter:
    rate = state.optimizer.learning_rate
    if not isinstance(rate, Parameter):
        raise ValueError("a callback can change only one constant learning rate for all groups")
    return rate


class LearningRateScheduler(Callback):
    """After each step, sets the rate to `learning_rate_function(rate, steps so far)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        rate = _constant_rate(state)
        rate.set_data(self.learning_rate_function(float(rate), state.cur_step_num))


class _Patient(Callback):
    """Counts in `wait` the epochs since the monitored value last improved."""

    def __init__(
        self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str
    ) -> None:
        self.monitor, self.min_delta, self.verbose = monitor, abs(min_delta), verbose
        self.patience = _checks.whole(patience, "patience", least=0)
        _checks.one_of(mode, "mode", ("auto", "min", "max"))
        self._sign = (
            -1 if mode == "min" or (mode == "auto" and monitor in _BETTER_WHEN_LOWER) else 1
        )
        self.wait, self.best = 0, -self._sign * math.inf

    def on_train_begin(self, run_context: RunContext) -> None:
        self.wait, self.best = 0, -self._sign * math.inf

    def _beats(self, value: float, other: float) -> bool:
        return self._sign * (value - other) > self.min_delta

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        values = {**state.get("eval_results", {}), "loss": mean_loss(state.net_outputs)}
        if self.monitor not in values:
            warnings.warn(f"cannot monitor {self.monitor!r} among {list(values)}", stacklevel=1)
            return
        if has_improved := self._beats(values[self.monitor], self.best):
            self.best = values[self.monitor]
        self._judge(run_context, has_improved)

    def _judge(self, run_context: RunContext, has_improved: bool) -> None:
        raise NotImplementedError


class EarlyStopping(_Patient):
    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.stopped_epoch = 0
        self._best_weights: list[tuple[Parameter, Any]] = []

    def on_train_begin(self, run_context: RunContext) -> None:
        super().on_train_begin(run_context)
        self.stopped_epoch, self._best_weights = 0, []

    def _judge(self, run_context: RunContext, has_improved: bool) -> None:
        state = run_context.original_args()
        if has_improved and self.restore_best_weights:
            parameters = state.train_network.get_parameters()
            self._best_weights = [(each, trivet.clone(each)) for each in parameters]
        counts = has_improved and (self.baseline is None or self._beats(self.best, self.baseline))
        self.wait = 0 if counts else self.wait + 1
        if self.wait >= self.patience:
            self.stopped_epoch = state.cur_epoch_num
            run_context.request_stop()
            for parameter, values in self._best_weights:
                parameter.set_data(values)
            if self.verbose:
                print(f"Epoch {self.stopped_epoch:05}: early stopping")


class ReduceLROnPlateau(_Patient):
    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.factor, self.min_lr = _checks.fraction(factor, "factor"), min_lr
        self.cooldown, self.cooldown_counter = cooldown, 0

    def _judge(self, run_context: RunContext, has_improved: bool) -> None:
        state = run_context.original_args()
        rate = _constant_rate(state)
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        self.wait = 0 if has_improved or self.cooldown_counter else self.wait + 1
        if self.wait >= max(self.patience, 1):
            self.cooldown_counter, self.wait = self.cooldown, 0
            if float(rate) > self.min_lr:
                rate.set_data(max(float(rate) * self.factor, self.min_lr))
                if self.verbose:
                    print(f"Epoch {state.cur_epoch_num:05}: the learning rate is now {rate:g}")
