from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, counter, zeros
from .optimizer import ParamsT


class NAdam(FusedOptimizer):
    """Adam with Nesterov momentum (Dozat, 2016)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return {"mu_product": counter(1), **zeros(param, "exp_avg", "exp_avg_sq")}

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        beta1, beta2 = group["betas"]
        _C.internal.nadam_step(
            params,
            grads,
            column(states, "step"),
            column(states, "mu_product"),
            column(states, "exp_avg"),
            column(states, "exp_avg_sq"),
            group["lr"],
            beta1,
            beta2,
            group["eps"],
            group["momentum_decay"],
            group["weight_decay"],
            group["decoupled_weight_decay"],
            group["maximize"],
        )
