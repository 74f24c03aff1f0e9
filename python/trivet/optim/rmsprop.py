from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, zeros
from .optimizer import ParamsT


class RMSprop(FusedOptimizer):
    """RMSprop (Hinton, 2012), optionally centered and with momentum."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _initial_state(self, param: Tensor, group: Group) -> State:
        velocity = ["momentum_buffer"] if group["momentum"] else []
        mean = ["grad_avg"] if group["centered"] else []
        return zeros(param, "square_avg", *velocity, *mean)

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        _C.internal.rmsprop_step(
            params,
            grads,
            column(states, "step"),
            column(states, "square_avg"),
            column(states, "grad_avg") if group["centered"] else [],
            column(states, "momentum_buffer") if group["momentum"] else [],
            group["lr"],
            group["alpha"],
            group["eps"],
            group["momentum"],
            group["weight_decay"],
            group["maximize"],
        )
