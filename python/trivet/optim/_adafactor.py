from __future__ import annotations

from typing import Any

import trivet
from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, zeros
from .optimizer import ParamsT


class Adafactor(FusedOptimizer):
    """Keeps mean squares only for rows and for columns (Shazeer and Stern, 2018)."""

    __module__ = "trivet.optim"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not (beta2_decay <= 0 and d >= 1):
            raise ValueError(
                f"beta2_decay must be at most 0 and d at least 1, got {beta2_decay} and {d}"
            )
        defaults = {
            "lr": lr,
            "beta2_decay": beta2_decay,
            "eps": eps,
            "d": d,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
        }
        super().__init__(params, defaults)

    def _initial_state(self, param: Tensor, group: Group) -> State:
        if param.dim() < 2:
            return zeros(param, "variance")
        *batch, rows, columns = param.shape
        return {
            "row_var": param.new_zeros((*batch, rows, 1)),
            "col_var": param.new_zeros((*batch, 1, columns)),
        }

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        eps1, eps2 = group["eps"]
        for param, grad, state in zip(params, grads, states, strict=True):
            _C.internal.adafactor_step(
                param,
                grad,
                state["step"],
                state["variance" if param.dim() < 2 else "row_var"],
                state.get("col_var"),
                group["lr"],
                group["beta2_decay"],
                trivet.finfo(param.dtype).eps if eps1 is None else eps1,
                eps2,
                group["d"],
                group["weight_decay"],
                group["maximize"],
            )
