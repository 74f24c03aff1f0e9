"""Schedules whose rate both rises and falls."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler
from ._support import (
    PerGroup,
    Rates,
    check_choice,
    cosine_between,
    linear_between,
    per_group,
    set_momentum,
    state_of,
    uses_beta1,
)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine decays that restart after `T_0` steps, each `T_mult` times as long as the last."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in (("T_0", T_0), ("T_mult", T_mult)):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a positive integer, got {value!r}")
        if not isinstance(eta_min, (int, float)):
            raise ValueError(f"eta_min must be a number, got {eta_min!r}")
        self.T_0 = self.T_i = T_0
        self.T_mult = T_mult
        self.eta_min = eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        return [cosine_between(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """`epoch` may be fractional, for a step after each batch."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self._restart()
        else:
            self._seek(epoch or 0)
        self._follow(self.get_lr)

    def _restart(self) -> None:
        self.T_cur %= self.T_i
        self.T_i *= self.T_mult

    def _seek(self, epoch: float) -> None:
        if epoch < 0:
            raise ValueError(f"epoch must not be negative, got {epoch}")
        self.last_epoch, self.T_i = math.floor(epoch), self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult


class CyclicLR(LRScheduler):
    """Triangular cycles between `base_lr` and `max_lr`, with momentum moving the other way."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if scale_fn is None:
            check_choice("mode", mode, "triangular", "triangular2", "exp_range")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        base_lrs = per_group(optimizer, "base_lr", base_lr)
        if last_epoch == -1:
            self._set_rates(base_lrs)
        self.max_lrs = per_group(optimizer, "max_lr", max_lr)
        self.total_size = float(
            step_size_up + (step_size_up if step_size_down is None else step_size_down)
        )
        self.step_ratio = step_size_up / self.total_size
        self.mode = mode
        self.gamma = gamma
        self._scale_fn_custom = scale_fn
        self.scale_mode = scale_mode
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.use_beta1 = uses_beta1(optimizer)
            self.base_momentums = per_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = per_group(optimizer, "max_momentum", max_momentum)
            if last_epoch == -1:
                _note_in_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """The height of the triangle, for a cycle's number or a step's, as `scale_mode` says."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> Rates:
        finished, share = divmod(self.last_epoch / self.total_size, 1)
        rising = share <= self.step_ratio
        height = share / self.step_ratio if rising else (1 - share) / (1 - self.step_ratio)
        height *= self.scale_fn(
            int(finished) + 1 if self.scale_mode == "cycle" else self.last_epoch
        )
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, high, low in zip(
                groups, self.max_momentums, self.base_momentums, strict=False
            ):
                set_momentum(group, linear_between(high, low, height), self.use_beta1)
        return [
            linear_between(low, high, height)
            for low, high in zip(self.base_lrs, self.max_lrs, strict=True)
        ]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": state_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})
        if state := state_dict["_scale_fn_custom"]:
            vars(self._scale_fn_custom).update(state)


def _note_in_groups(optimizer: Optimizer, **options: PerGroup) -> None:
    for name, value in options.items():
        for group, own in zip(
            optimizer.param_groups, per_group(optimizer, name, value), strict=True
        ):
            group[name] = own


def _one_cycle_phases(
    total_steps: int, pct_start: float, three_phase: bool
) -> list[dict[str, Any]]:
    """Each phase names the entries of a parameter group between which it moves."""
    if not isinstance(pct_start, float) or not 0 <= pct_start <= 1:
        raise ValueError(f"pct_start must be a float in [0, 1], got {pct_start!r}")
    peak = pct_start * total_steps - 1
    corners = [
        (0, "initial_lr", "max_momentum"),
        (peak, "max_lr", "base_momentum"),
        *([(2 * peak, "initial_lr", "max_momentum")] if three_phase else []),
        (total_steps - 1, "min_lr", "max_momentum"),
    ]
    return [
        {
            "end_step": end[0],
            "start_lr": start[1],
            "end_lr": end[1],
            "start_momentum": start[2],
            "end_momentum": end[2],
        }
        for start, end in pairwise(corners)
    ]


def _total_steps(total_steps: Any, epochs: Any, steps_per_epoch: Any) -> int:
    factors = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
    if not all(isinstance(factor, int) and factor > 0 for factor in factors):
        raise ValueError(
            "either total_steps or both epochs and steps_per_epoch must be positive integers, "
            f"got {total_steps}, {epochs} and {steps_per_epoch}"
        )
    return math.prod(factors)


class OneCycleLR(LRScheduler):
    """One rise to `max_lr` and a fall far below the start, with momentum moving the other way."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        self.total_steps = _total_steps(total_steps, epochs, steps_per_epoch)
        self._schedule_phases = _one_cycle_phases(self.total_steps, pct_start, three_phase)
        self._anneal_func_type = anneal_strategy
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.use_beta1 = uses_beta1(optimizer)
        if last_epoch == -1:
            first = [peak / div_factor for peak in per_group(optimizer, "max_lr", max_lr)]
            last = [rate / final_div_factor for rate in first]
            _note_in_groups(optimizer, initial_lr=first, max_lr=max_lr, min_lr=last)
            if cycle_momentum:
                _note_in_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)

    def _annealed(self, group: dict[str, Any], option: str) -> float:
        start = 0.0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        progress = (self.last_epoch - start) / (phase["end_step"] - start)
        between = cosine_between if self._anneal_func_type == "cos" else linear_between
        return between(group[phase[f"start_{option}"]], group[phase[f"end_{option}"]], progress)

    def get_lr(self) -> Rates:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"the schedule has {self.total_steps} steps, got step {self.last_epoch}"
            )
        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                set_momentum(group, self._annealed(group, "momentum"), self.use_beta1)
        return [self._annealed(group, "lr") for group in self.optimizer.param_groups]
