"""Callbacks that report."""

from __future__ import annotations

import math
import time
from typing import Any

from ... import _checks
from ._callback import Callback, RunContext, mean_loss, step_in_epoch


class LossMonitor(Callback):
    """Prints the loss every `per_print_times` steps, and raises if it is not finite."""

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = _checks.whole(per_print_times, "per_print_times", least=0)
        self._last_print_time = 0

    def begin(self, run_context: RunContext) -> None:
        self._last_print_time = run_context.original_args().cur_step_num

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        loss = mean_loss(state.net_outputs)
        place = f"epoch: {state.get('cur_epoch_num', 1)} step: {step_in_epoch(state)}"
        if isinstance(loss, float) and not math.isfinite(loss):
            raise ValueError(f"{place}: the loss is {loss}, so training stops")
        if 0 < self._per_print_times <= state.cur_step_num - self._last_print_time:
            self._last_print_time = state.cur_step_num
            print(f"{place}, loss is {loss}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if metrics := state.get("metrics"):
            print(f"Eval result: epoch {state.cur_epoch_num}, metrics: {metrics}", flush=True)


class TimeMonitor(Callback):
    """Prints an epoch's time and, with `data_time`, how long a step waited for its batch."""

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size, self.data_time = data_size, data_time
        self._starts: dict[str, float] = {}  # by mode, as `fit` evaluates within an epoch
        self._waited = self._idle_since = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        mode = run_context.original_args().mode
        self._starts[mode] = self._idle_since = time.perf_counter()

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self._waited += time.perf_counter() - self._idle_since

    def on_train_step_end(self, run_context: RunContext) -> None:
        self._idle_since = time.perf_counter()

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        total, steps = 1000 * (time.perf_counter() - self._starts[state.mode]), state.batch_num
        line = f"{state.mode.title()} epoch time: {total:.3f} ms, "
        line += f"per step time: {total / steps:.3f} ms"
        if self.data_time and state.mode == "train":
            line += f" (data time: {1000 * self._waited / steps:.3f} ms)"
            self._waited = 0.0
        print(line, flush=True)


class History(Callback):
    """Keeps each epoch's last loss and its metrics."""

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def begin(self, run_context: RunContext) -> None:
        self.epoch = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        self.epoch["epoch"].append(state.get("cur_epoch_num", 1))
        entries = {"net_output": mean_loss(state.net_outputs), **state.get("metrics", {})}
        for name, value in entries.items():
            self.history.setdefault(name, []).append(value)
