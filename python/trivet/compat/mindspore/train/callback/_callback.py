"""The hooks that `Model` calls, and what it hands them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class CallbackParameters(dict[str, Any]):
    """The state of a run, by key or by attribute."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the run has no {name!r} at this point") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class RunContext:
    def __init__(self, original_args: Any) -> None:
        self._original_args = original_args
        self._stop_requested = False

    def original_args(self) -> Any:
        return self._original_args

    def request_stop(self) -> None:
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        return self._stop_requested


def _calls(older: str) -> Callable[[Any, RunContext], None]:
    return lambda self, run_context: getattr(self, older)(run_context)


class Callback:
    """Each `on_...` hook calls the older one, which serves training and evaluation alike."""

    def __enter__(self) -> Callback:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass

    def _do_nothing(self, run_context: RunContext) -> None:
        pass

    begin = epoch_begin = step_begin = step_end = epoch_end = end = _do_nothing
    on_train_begin = on_eval_begin = _calls("begin")
    on_train_epoch_begin = on_eval_epoch_begin = _calls("epoch_begin")
    on_train_step_begin = on_eval_step_begin = _calls("step_begin")
    on_train_step_end = on_eval_step_end = _calls("step_end")
    on_train_epoch_end = on_eval_epoch_end = _calls("epoch_end")
    on_train_end = on_eval_end = _calls("end")


class LambdaCallback(Callback):
    """Takes functions by the names of the `on_...` hooks."""

    def __init__(self, **hooks: Callable[[RunContext], Any] | None) -> None:
        for name, hook in hooks.items():
            if not name.startswith("on_") or not hasattr(self, name):
                raise TypeError(f"LambdaCallback: there is no hook {name!r}")
            if hook is not None:
                setattr(self, name, hook)


def mean_loss(outputs: Any) -> Any:
    """The loss comes first among a step's outputs."""
    loss = outputs[0] if isinstance(outputs, (tuple, list)) else outputs
    return float(np.mean(loss.asnumpy())) if hasattr(loss, "asnumpy") else loss


def step_in_epoch(state: Any) -> int:
    return (state.cur_step_num - 1) % state.batch_num + 1
