"""Gradient descent with momentum."""

from __future__ import annotations

from typing import Any

from ... import _checks
from ...common.dtype import float32
from ...common.parameter import Parameter
from ...common.tensor import Tensor
from .optimizer import FusedOptimizer, ops


class Momentum(FusedOptimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        momentum: float,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(Tensor(_checks.at_least(momentum, "momentum"), float32))
        self.params, self.use_nesterov = self.parameters, use_nesterov
        self.moments = self.parameters.clone("moments", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.moments, ()

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        ops.ms_momentum_step(*shared, *states, self.momentum, 0.0, self.use_nesterov)


class SGD(FusedOptimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                f"nesterov needs momentum and no dampening, got {momentum} and {dampening}"
            )
        self.momentum = Parameter(Tensor(_checks.at_least(momentum, "momentum"), float32))
        self.dampening, self.nesterov = _checks.at_least(dampening, "dampening"), nesterov
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = self.parameters.clone("stat", "ones")
        self._has_momentum = momentum > 0

    def _states(self) -> tuple[Any, ...]:
        return (self.accum, self.stat) if self._has_momentum else ((), ())

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        ops.ms_momentum_step(*shared, *states, self.momentum, self.dampening, self.nesterov)
