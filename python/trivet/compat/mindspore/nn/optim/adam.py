"""Adam and its relatives."""

from __future__ import annotations

from typing import Any

import trivet

from ... import _checks
from ...common.dtype import float32
from ...common.parameter import Parameter
from ...common.tensor import Tensor
from .optimizer import FusedOptimizer, ops


def _checked(beta1: float, beta2: float, eps: float) -> tuple[float, float, float]:
    if not (0 < beta1 < 1 and 0 < beta2 < 1):
        raise ValueError(f"beta1 and beta2 must be between 0 and 1, got {beta1} and {beta2}")
    return beta1, beta2, _checks.positive(eps, "eps")


class Adam(FusedOptimizer):
    """Unlike PyTorch's, it adds `eps` before it corrects the mean square's bias."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        *,
        use_lazy: bool = False,
        use_offload: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = _checked(beta1, beta2, eps)
        self.use_nesterov = use_nesterov and not use_amsgrad
        self.beta1_power = Parameter(Tensor(1, float32))
        self.beta2_power = Parameter(Tensor(1, float32))
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")
        self.vhat = self.parameters.clone("vhat", "zeros") if use_amsgrad else ()

    def _states(self) -> tuple[Any, ...]:
        return self.moment1, self.moment2, self.vhat

    def _begin_step(self) -> None:
        trivet.Tensor.mul_(self.beta1_power, self.beta1)
        trivet.Tensor.mul_(self.beta2_power, self.beta2)

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        settings = (self.beta1, self.beta2, self.eps, self.use_nesterov)
        ops.ms_adam_step(*shared, *states, self.beta1_power, self.beta2_power, *settings)


class AdamWeightDecay(FusedOptimizer):
    """Decays the weights directly, and corrects no bias."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _checked(beta1, beta2, eps)
        self.moments1 = self.parameters.clone("adam_m", "zeros")
        self.moments2 = self.parameters.clone("adam_v", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.moments1, self.moments2

    def _prepared(self, gradients: Any) -> tuple[Any, Any]:
        return gradients, self.get_weight_decay()

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        settings = (self.beta1, self.beta2, self.eps)
        ops.ms_adam_weight_decay_step(*shared[:-1], *states, *settings)


class AdaMax(FusedOptimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = _checked(beta1, beta2, eps)
        self.beta1_power = Parameter(Tensor([1], float32))
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.moment1, self.moment2

    def _begin_step(self) -> None:
        trivet.Tensor.mul_(self.beta1_power, self.beta1)

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        power = trivet.reshape(self.beta1_power, ())
        ops.ms_adamax_step(*shared, *states, power, self.beta1, self.beta2, self.eps)
