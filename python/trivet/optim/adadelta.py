from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, zeros
from .optimizer import ParamsT


class Adadelta(FusedOptimizer):
    """Adadelta (Zeiler, 2012)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"rho must be in [0, 1], got {rho}")
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "capturable": capturable,
            "foreach": foreach,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return zeros(param, "square_avg", "acc_delta")

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        _C.internal.adadelta_step(
            params,
            grads,
            column(states, "step"),
            column(states, "square_avg"),
            column(states, "acc_delta"),
            group["lr"],
            group["rho"],
            group["eps"],
            group["weight_decay"],
            group["maximize"],
        )
