"""RMSProp and its ancestors, which divide by the root of accumulated squares."""

from __future__ import annotations

from typing import Any

from ... import _checks
from .optimizer import FusedOptimizer, ops


class RMSProp(FusedOptimizer):
    """Unlike PyTorch's, the mean square starts at one, and `epsilon` is under the root."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay, self.centered = _checks.at_least(decay, "decay"), centered
        self.momentum = _checks.at_least(momentum, "momentum")
        self.epsilon = _checks.positive(epsilon, "epsilon")
        self.mg = self.parameters.clone("mean_grad", "zeros") if centered else ()
        self.ms = self.parameters.clone("mean_square", "ones")
        self.moment = self.parameters.clone("moment", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.ms, self.moment, self.mg

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        ops.ms_rmsprop_step(*shared, *states, self.decay, self.momentum, self.epsilon)


class Adagrad(FusedOptimizer):
    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.accum = self.parameters.clone("accum", _checks.at_least(accum, "accum"))
        self.update_slots = update_slots

    def _states(self) -> tuple[Any, ...]:
        return (self.accum,)

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        ops.ms_adagrad_step(*shared, *states, self.update_slots)


class Adadelta(FusedOptimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho, self.epsilon = _checks.fraction(rho, "rho"), _checks.positive(epsilon, "epsilon")
        self.accum = self.parameters.clone("accum", "zeros")
        self.accum_update = self.parameters.clone("accum_update", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.accum, self.accum_update

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        ops.ms_adadelta_step(*shared, *states, self.rho, self.epsilon)
