from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, filled_like
from .optimizer import ParamsT


class Adagrad(FusedOptimizer):
    """Adagrad (Duchi et al., 2011)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)
        for group in self.param_groups:
            for param in group["params"]:
                self._start(param, group)

    def share_memory(self) -> None:
        for state in self.state.values():
            state["sum"].share_memory_()

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return {"sum": filled_like(param, self.defaults["initial_accumulator_value"])}

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        _C.internal.adagrad_step(
            params,
            grads,
            column(states, "step"),
            column(states, "sum"),
            group["lr"],
            group["lr_decay"],
            group["eps"],
            group["weight_decay"],
            group["maximize"],
        )
