"""Optimizers that size each parameter's step by that parameter's norm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import trivet

from ... import _checks
from ...common.dtype import float32
from ...common.parameter import Parameter, ParameterTuple
from ...common.tensor import Tensor
from ..cell import Cell
from .adam import _checked
from .optimizer import FusedOptimizer, Optimizer, _entry


def _norm(x: Any) -> Any:
    return trivet.sqrt(trivet.sum(trivet.square(x.to(float32))))


def _root_mean_square(x: Any) -> Any:
    return trivet.sqrt(trivet.mean(trivet.square(x.to(float32))))


def _blend(average: Any, value: Any, kept: Any) -> Any:
    """Moves a running average towards `value`, and returns it before it is rounded to its dtype."""
    blended = average.to(float32) * kept + value * (1 - kept)
    average.copy_(blended)
    return blended


class Lamb(FusedOptimizer):
    """Steps in Adam's direction, by the rate times the parameter's norm (You et al., 2019)."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _checked(beta1, beta2, eps)
        self.moments1 = self.parameters.clone("lamb_m", "zeros")
        self.moments2 = self.parameters.clone("lamb_v", "zeros")

    def _states(self) -> tuple[Any, ...]:
        return self.moments1, self.moments2

    def _prepared(self, gradients: Any) -> tuple[Any, Any]:
        return self.gradients_centralization(gradients), self.get_weight_decay()

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        params, grads, rate, decay, _ = shared
        step = trivet.reshape(self.global_step, ()).to(float32) + 1
        first_share, second_share = 1 - self.beta1**step, 1 - self.beta2**step
        for param, grad, mean, mean_square in zip(params, grads, *states, strict=True):
            first = _blend(mean, grad, self.beta1) / first_share
            second = _blend(mean_square, trivet.square(grad.to(float32)), self.beta2) / second_share
            direction = first / (trivet.sqrt(second) + self.eps) + param * decay
            size, length = _norm(param), _norm(direction)
            trust = trivet.where((size > 0) & (length > 0), size / length, 1.0)
            param.copy_(param - direction * (rate * trust))


def _is_no_norm_or_bias(parameter: Parameter) -> bool:
    return "LayerNorm" not in parameter.name and "bias" not in parameter.name


class LARS(Optimizer):
    """Rescales gradients for `optimizer`, whose settings and state it shares (You et al., 2017).

    A parameter that `lars_filter` passes over gets neither a rate of its own nor a weight decay.
    """

    def __init__(
        self,
        optimizer: Any,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _is_no_norm_or_bias,
    ) -> None:
        Cell.__init__(self, auto_prefix=False)
        if not isinstance(optimizer, FusedOptimizer):
            raise TypeError(f"LARS wraps an optimizer of nn, got {type(optimizer).__name__}")
        self.opt = optimizer
        self.epsilon, self.coefficient, self.use_clip = epsilon, coefficient, use_clip
        self.lars_flag = tuple(map(lars_filter, optimizer.parameters))

    def __getattr__(self, name: str) -> Any:
        optimizer = self.__dict__.get("_cells", {}).get("opt")
        if optimizer is None or name == "opt":
            return super().__getattr__(name)
        return getattr(optimizer, name)

    def _rescaled(self, param: Any, grad: Any, rate: Any, decay: Any) -> Any:
        size, length = _norm(param), _norm(grad)
        local = self.coefficient * size / (length + decay * size + self.epsilon)
        local = trivet.where((size > 0) & (length > 0), local, 1.0)
        if self.use_clip:
            local = trivet.clamp(local / rate, max=1)
        return ((grad + param * decay) * local).to(grad.dtype)

    def construct(self, gradients: Any) -> tuple[bool, ...]:
        self.opt._check_gradients(gradients)
        rates, decays = self.get_lr(), self.get_weight_decay()
        gradients = list(self.gradients_centralization(self.scale_grad(gradients)))
        for i, param in enumerate(self.parameters):
            if self.lars_flag[i]:
                decay = _entry(decays, i) / self.loss_scale if self.decay_flags[i] else 0.0
                gradients[i] = self._rescaled(param, gradients[i], _entry(rates, i), decay)
        return self.opt._step(gradients, self._no_decay, unscale=1.0)


class AdaFactor(FusedOptimizer):
    """Keeps a matrix's mean square as one number a row and a column (Shazeer and Stern, 2018)."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = None,
        eps: tuple[float, float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0,
        decay_rate: float = 0.8,
        beta1: float | None = 0.9,
        weight_decay: float = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
        compression: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        if relative_step == (learning_rate is not None):
            raise ValueError("AdaFactor: give either a learning_rate or relative_step=True")
        if warmup_init and not relative_step:
            raise ValueError("AdaFactor: warmup_init needs relative_step=True")
        super().__init__(0.0 if relative_step else learning_rate, params, weight_decay, loss_scale)
        self.eps, self.clip_threshold = eps, _checks.positive(clip_threshold, "clip_threshold")
        self.decay_rate = _checks.fraction(decay_rate, "decay_rate")
        self.beta1 = _checks.fraction(beta1 or 0.0, "beta1")
        self.scale_parameter, self.relative_step = scale_parameter, relative_step
        self.warmup_init = warmup_init
        self.decay_flags = (True,) * len(self.parameters)  # a norm's parameters too

        def zeros(prefix: str, shape_for: Callable[[Any], Any]) -> ParameterTuple:
            dtype = trivet.float16 if compression else float32
            return ParameterTuple(
                Parameter(Tensor(shape=shape_for(x), dtype=dtype, init=0), prefix + x.name)
                for x in self.parameters
            )

        # Checkpoints hold one number in the place of an average that a parameter does not use.
        self.exp_avg = zeros("exp_avg.", lambda x: x.shape) if self.beta1 else ()
        self.exp_avg_sq_row = zeros("exp_avg_sq_row_", lambda x: x.shape[:-1] or (1,))
        self.exp_avg_sq_col = zeros(
            "exp_avg_sq_col_", lambda x: x.shape[:-2] + x.shape[-1:] if x.ndim > 1 else (1,)
        )
        self.exp_avg_sq = zeros("exp_avg_sq_", lambda x: (1,) if x.ndim > 1 else x.shape)
        self.step = Parameter(Tensor([0], float32), "afactor_step")

    def _states(self) -> tuple[Any, ...]:
        return self.exp_avg_sq_row, self.exp_avg_sq_col, self.exp_avg_sq, self.exp_avg

    def _prepared(self, gradients: Any) -> tuple[Any, Any]:
        return gradients, self.get_weight_decay()

    def _begin_step(self) -> None:
        self.step.add_(1)

    def _mean_square(self, grad: Any, averages: list[Any], kept: Any) -> Any:
        rows, columns, whole = averages
        squares = trivet.square(grad) + self.eps[0]
        if grad.ndim < 2:
            return _blend(whole, squares, kept)
        rows = _blend(rows, trivet.mean(squares, -1), kept)
        columns = _blend(columns, trivet.mean(squares, -2), kept)
        shares = rows / trivet.mean(rows, -1, True)
        return trivet.unsqueeze(shares, -1) * trivet.unsqueeze(columns, -2)

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        params, grads, rate, decay, unscale = shared
        step = trivet.reshape(self.step, ())
        if self.relative_step:
            rate = trivet.clamp(trivet.rsqrt(step), max=1e-6 * step if self.warmup_init else 1e-2)
        kept = 1 - step**-self.decay_rate
        *squares, means = states
        for i, (param, grad, *averages) in enumerate(zip(params, grads, *squares, strict=True)):
            grad = grad.to(float32)  # Its loss scale cancels out.
            # The floor keeps a gradient of zero from meeting a product that has underflowed.
            mean_square = self._mean_square(grad, averages, kept).clamp(min=self.eps[0])
            direction = grad * trivet.rsqrt(mean_square)
            excess = trivet.clamp(_root_mean_square(direction) / self.clip_threshold, min=1)
            size = _root_mean_square(param).clamp(min=self.eps[1]) if self.scale_parameter else 1
            change = direction * (rate * size / excess)
            if means:
                change = _blend(means[i], change, self.beta1)
            param.copy_(param - param * (decay * unscale * rate * size) - change)
