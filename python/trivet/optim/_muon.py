from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, State, column, zeros
from .optimizer import ParamsT

# The factor on the learning rate of a matrix with so many rows and columns.
_LR_SCALES: dict[str, Callable[[int, int], float]] = {
    "original": lambda rows, columns: math.sqrt(max(1, rows / columns)),
    "match_rms_adamw": lambda rows, columns: 0.2 * math.sqrt(max(rows, columns)),
}


class Muon(FusedOptimizer):
    """Momentum whose step is made orthogonal (Jordan and others, 2024). It takes matrices only."""

    __module__ = "trivet.optim"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, *_LR_SCALES):
            raise ValueError(
                f"adjust_lr_fn must be one of {list(_LR_SCALES)}, got {adjust_lr_fn!r}"
            )
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "nesterov": nesterov,
            "ns_coefficients": ns_coefficients,
            "eps": eps,
            "ns_steps": ns_steps,
            "adjust_lr_fn": adjust_lr_fn,
        }
        super().__init__(params, defaults)
        for param in (param for group in self.param_groups for param in group["params"]):
            if param.dim() != 2:
                raise ValueError(
                    f"Muon takes matrices only, got sizes {list(param.shape)}; give the other "
                    "parameters to AdamW"
                )

    def _start(self, param: Tensor, group: Group) -> State:
        self.state[param].update(zeros(param, "momentum_buffer"))
        return self.state[param]

    def _update(
        self, group: Group, params: list[Tensor], grads: list[Any], states: list[State]
    ) -> None:
        scale = _LR_SCALES[group["adjust_lr_fn"] or "original"]
        _C.internal.muon_step(
            params,
            grads,
            column(states, "momentum_buffer"),
            group["lr"],
            [scale(*param.shape) for param in params],
            group["momentum"],
            group["nesterov"],
            group["ns_coefficients"],
            group["ns_steps"],
            group["eps"],
            group["weight_decay"],
        )
