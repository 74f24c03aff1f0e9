from __future__ import annotations

from typing import Any

from trivet import _C, Tensor

from ._fused import FusedOptimizer, Group, zeros
from .optimizer import ParamsT


class SGD(FusedOptimizer):
    """Stochastic gradient descent, with optional momentum."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                f"nesterov needs momentum and no dampening, got {momentum} and {dampening}"
            )
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _step_group(self, group: Group, params: list[Tensor]) -> None:
        if not group["momentum"]:
            _descend(group, params, [], 0)
            return
        buffers = [self.state[param].get("momentum_buffer") for param in params]
        if any(buffer is None for buffer in buffers):
            self._start_momentum(group, params, buffers)
        else:
            _descend(group, params, buffers, group["dampening"])

    def _start_momentum(self, group: Group, params: list[Tensor], buffers: list[Any]) -> None:
        # A buffer starts as the whole gradient, which is an undamped step from zero.
        for param, buffer in zip(params, buffers, strict=True):
            state = self.state[param]
            if buffer is None:
                state.update(zeros(param, "momentum_buffer"))
            dampening = 0 if buffer is None else group["dampening"]
            _descend(group, [param], [state["momentum_buffer"]], dampening)


def _descend(group: Group, params: list[Tensor], buffers: list[Tensor], dampening: float) -> None:
    grads: list[Any] = [param.grad for param in params]
    _C.internal.sgd_step(
        params,
        grads,
        buffers,
        group["lr"],
        group["momentum"],
        dampening,
        group["weight_decay"],
        group["nesterov"],
        group["maximize"],
    )
