from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, zeros
from .optimizer import ParamsT


class SparseAdam(FusedOptimizer):
    """Adam on the rows of an embedding that were used: those whose dense gradient is not zero."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize})
        if not (lr > 0 and eps > 0):
            raise ValueError(f"lr and eps must be positive, got {lr} and {eps}")
        if any(param.is_complex() for group in self.param_groups for param in group["params"]):
            raise ValueError("SparseAdam takes no complex parameters")

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return zeros(param, "exp_avg", "exp_avg_sq")

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        beta1, beta2 = group["betas"]
        _C.internal.sparse_adam_step(
            params,
            grads,
            column(states, "step"),
            column(states, "exp_avg"),
            column(states, "exp_avg_sq"),
            group["lr"],
            beta1,
            beta2,
            group["eps"],
            group["maximize"],
        )
