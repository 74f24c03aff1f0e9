"""What the optimizers with a fused update share: they keep the state, and an op does the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import trivet
from trivet import Tensor

from .optimizer import Optimizer, ParamsT

Group = dict[str, Any]
State = dict[str, Tensor]

_NOT_NEGATIVE = (
    "lr",
    "eps",
    "weight_decay",
    "momentum",
    "alpha",
    "lr_decay",
    "momentum_decay",
    "initial_accumulator_value",
)


def counter(value: float = 0.0) -> Tensor:
    """A number in an optimizer's state, such as `step`, in the form that PyTorch saves."""
    dtype = trivet.float64 if trivet.get_default_dtype() == trivet.float64 else trivet.float32
    return trivet.full((), float(value), dtype=dtype, device="cpu")


def zeros(param: Tensor, *names: str) -> State:
    return {name: trivet.zeros_like(param) for name in names}


def filled_like(param: Tensor, value: float) -> Tensor:
    """Both parts of a complex element get the value."""
    return trivet.full_like(param, complex(value, value) if param.is_complex() else value)


def column(states: list[State], name: str) -> list[Tensor]:
    return [state[name] for state in states]


def check_options(options: dict[str, Any]) -> None:
    for name in _NOT_NEGATIVE:
        given = options.get(name, 0)
        for value in given if isinstance(given, (tuple, list)) else [given]:
            if isinstance(value, Tensor) and value.numel() != 1:
                raise ValueError(f"{name} must have one element, got {value.numel()}")
            if value is not None and not value >= 0:
                raise ValueError(f"{name} must not be negative, got {value}")
    if not all(0 <= beta < 1 for beta in options.get("betas", ())):
        raise ValueError(f"betas must be in [0, 1), got {options['betas']}")
    if options.get("fused") and options.get("foreach"):
        raise RuntimeError("`fused` and `foreach` cannot both be True")
    if options.get("differentiable"):
        raise NotImplementedError(
            "optimizer steps are not taped, so `differentiable` must be False"
        )


class FusedOptimizer(Optimizer):
    """Every step is fused, so the options `foreach`, `fused` and `capturable` change nothing."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Checkpoints of older PyTorch releases lack some options, and count in plain numbers.
        super().__setstate__(state)
        for group in self.param_groups:
            for name, default in self.defaults.items():
                group.setdefault(name, default)
            for param in group["params"]:
                kept = self.state.get(param, {})
                kept.update({k: counter(v) for k, v in kept.items() if type(v) in (int, float)})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient, and returns what `closure` returns."""
        loss = None
        if closure is not None:
            with trivet.enable_grad():
                loss = closure()
        for group in self.param_groups:
            params = [param for param in group["params"] if param.grad is not None]
            self._step_group(group, params)
        return loss

    def _step_group(self, group: Group, params: list[Tensor]) -> None:
        state = self.state
        states = [state[param] or self._start(param, group) for param in params]
        self._update(group, params, [param.grad for param in params], states)

    def _start(self, param: Tensor, group: Group) -> State:
        state = self.state[param]
        step = counter().float() if group.get("fused") else counter()  # as PyTorch saves it
        state.update(step=step, **self._initial_state(param, group))
        return state

    def _initial_state(self, param: Tensor, group: Group) -> State:
        """All but `step`."""
        raise NotImplementedError

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        raise NotImplementedError
