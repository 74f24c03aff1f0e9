from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, filled_like, zeros
from .optimizer import ParamsT


class Rprop(FusedOptimizer):
    """Resilient backpropagation (Riedmiller and Braun, 1993)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"etas must be in (0, 1) and above 1, got {etas}")
        defaults = {
            "lr": lr,
            "etas": etas,
            "step_sizes": step_sizes,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return {**zeros(param, "prev"), "step_size": filled_like(param, float(group["lr"]))}

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        smallest, largest = group["step_sizes"]
        shrink, growth = group["etas"]
        _C.internal.rprop_step(
            params,
            grads,
            column(states, "step"),
            column(states, "prev"),
            column(states, "step_size"),
            shrink,
            growth,
            smallest,
            largest,
            group["maximize"],
        )
