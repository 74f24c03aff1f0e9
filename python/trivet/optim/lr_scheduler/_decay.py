"""Schedules that lower the rate or warm it up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler
from ._support import (
    Rates,
    cosine_between,
    current_rates,
    linear_between,
    per_group,
    state_of,
)

EpochFunction = Callable[[int], float]


class _FunctionLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: EpochFunction | Sequence[EpochFunction],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": [state_of(f) for f in self.lr_lambdas]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=False):
            if state:
                vars(function).update(state)

    def _times_functions(self, rates: Rates) -> Rates:
        return [rate * f(self.last_epoch) for rate, f in zip(rates, self.lr_lambdas, strict=False)]


class LambdaLR(_FunctionLR):
    """The initial rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> Rates:
        return self._times_functions(self.base_lrs)


class MultiplicativeLR(_FunctionLR):
    """Multiplies the rate by `lr_lambda(epoch)` at each step."""

    def get_lr(self) -> Rates:
        rates = current_rates(self.optimizer)
        return rates if self._is_initial else self._times_functions(rates)


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        due = self.last_epoch != 0 and self.last_epoch % self.step_size == 0
        return self._scaled(self.gamma if due else 1)

    def _get_closed_form_lr(self) -> Rates:
        return self._scaled_bases(self.gamma ** (self.last_epoch // self.step_size))


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = Counter(milestones)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        count = self.milestones.get(self.last_epoch)
        return self._scaled(self.gamma**count if count else 1)

    def _get_closed_form_lr(self) -> Rates:
        passed = sum(count for epoch, count in self.milestones.items() if epoch <= self.last_epoch)
        return self._scaled_bases(self.gamma**passed)


class ConstantLR(LRScheduler):
    """Keeps the rate at `factor` of its value for the first `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must be in [0, 1], got {factor}")
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        if self.last_epoch == 0:
            return self._scaled(self.factor)
        return self._scaled(1 / self.factor if self.last_epoch == self.total_iters else 1)

    def _get_closed_form_lr(self) -> Rates:
        return self._scaled_bases(self.factor if self.last_epoch < self.total_iters else 1)


class LinearLR(LRScheduler):
    """Moves a factor on the rate from `start_factor` to `end_factor` in `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"start_factor must be in (0, 1] and end_factor in [0, 1], got {start_factor} and "
                f"{end_factor}"
            )
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return linear_between(self.start_factor, self.end_factor, min(epoch / self.total_iters, 1))

    def get_lr(self) -> Rates:
        if self.last_epoch == 0:
            return self._scaled(self.start_factor)
        if self._is_initial or self.last_epoch > self.total_iters:
            return self._scaled(1)
        return self._scaled(self._factor(self.last_epoch) / self._factor(self.last_epoch - 1))

    def _get_closed_form_lr(self) -> Rates:
        return self._scaled_bases(self._factor(self.last_epoch))


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` at each step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        return self._scaled(1 if self._is_initial else self.gamma)

    def _get_closed_form_lr(self) -> Rates:
        return self._scaled_bases(self.gamma**self.last_epoch)


class PolynomialLR(LRScheduler):
    """Takes the rate to zero in `total_iters` steps, as a power of the share that remains."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters = total_iters
        self.power = power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        remaining = self.total_iters - self.last_epoch
        if self._is_initial or remaining < 0:
            return self._scaled(1)
        return self._scaled((remaining / (remaining + 1)) ** self.power)

    def _get_closed_form_lr(self) -> Rates:
        return self._scaled_bases(max(1 - self.last_epoch / self.total_iters, 0) ** self.power)


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine down to `eta_min` in `T_max` steps, and up again after that."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        return cosine_between(1, 0, epoch / self.T_max)

    def get_lr(self) -> Rates:
        rates = current_rates(self.optimizer)
        if self._is_initial:
            return rates
        if self._step_count == 1 and self.last_epoch > 0:
            return self._get_closed_form_lr()
        now, before = self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if before == 0:  # no factor leads up from the bottom
            pairs = zip(rates, self.base_lrs, strict=True)
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * (now / before) for rate in rates]

    def _get_closed_form_lr(self) -> Rates:
        progress = self.last_epoch / self.T_max
        return [cosine_between(base, self.eta_min, progress) for base in self.base_lrs]
