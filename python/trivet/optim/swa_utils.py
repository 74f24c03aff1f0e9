"""Running averages of a model's weights: stochastic weight averaging, or an exponential one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import trivet
from trivet import Tensor
from trivet.nn import Module
from trivet.nn.modules.batchnorm import _BatchNorm

from .lr_scheduler import LRScheduler
from .lr_scheduler._support import Rates, check_choice, cosine_between, linear_between, per_group
from .optimizer import Optimizer

# Both take the averages, the current values and the number of models averaged so far.
Average = Callable[[Tensor, Tensor, Any], Tensor]
AverageInPlace = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _blend(average: Tensor, value: Tensor, weight: Any) -> Tensor:
    average, value = average.detach(), value.detach()
    if average.is_floating_point() or average.is_complex():
        return average.lerp(value, float(weight))
    return average * (1 - weight) + value * weight


def _in_place(function: Average) -> AverageInPlace:
    def update(averages: Sequence[Tensor], values: Sequence[Tensor], count: Any) -> None:
        for average, value in zip(averages, values, strict=True):
            average.detach().copy_(function(average, value, count))

    return update


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be in [0, 1], got {decay}")
    return lambda average, value, count: _blend(average, value, 1 - decay)


def get_swa_avg_fn() -> Average:
    return lambda average, value, count: _blend(average, value, 1 / (count + 1))


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    return _in_place(get_ema_avg_fn(decay))


def get_swa_multi_avg_fn() -> AverageInPlace:
    return _in_place(get_swa_avg_fn())


class AveragedModel(Module):
    """A copy of `model` that `update_parameters` keeps at an average, by default an even one."""

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("give either avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model)
        if device is not None:
            self.module = self.module.to(device)
        self.register_buffer("n_averaged", trivet.zeros((), dtype=trivet.int64, device=device))
        self.avg_fn = avg_fn
        self.multi_avg_fn = multi_avg_fn
        self.use_buffers = use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def _averaged_tensors(self, model: Module) -> list[Tensor]:
        buffers = model.buffers() if self.use_buffers else ()
        return [tensor.detach() for tensor in (*model.parameters(), *buffers)]

    def update_parameters(self, model: Module) -> None:
        averages = self._averaged_tensors(self.module)
        pairs = zip(self._averaged_tensors(model), averages, strict=True)
        values = [value.to(average.device) for value, average in pairs]
        if self.n_averaged == 0:
            _copy(averages, values)
        else:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            update(averages, values, self.n_averaged)
        if not self.use_buffers:
            _copy(self.module.buffers(), model.buffers())
        self.n_averaged += 1


def _copy(destinations: Iterable[Tensor], sources: Iterable[Tensor]) -> None:
    for destination, source in zip(destinations, sources, strict=True):
        destination.detach().copy_(source.detach())


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measures the batch norms' statistics anew, as averaged weights have never been run."""
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    if not momenta:
        return
    for norm in momenta:
        norm.reset_running_stats()
        norm.momentum = None
    was_training = model.training
    model.train()
    with trivet.no_grad():
        for batch in loader:
            inputs = batch[0] if isinstance(batch, (list, tuple)) else batch
            model(inputs if device is None else inputs.to(device))
    for norm, momentum in momenta.items():
        norm.momentum = momentum
    model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs` steps, and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer from 0 up, got {anneal_epochs!r}")
        for group, rate in zip(
            optimizer.param_groups, per_group(optimizer, "swa_lr", swa_lr), strict=True
        ):
            group["swa_lr"] = rate
        self._anneal_strategy = anneal_strategy
        self.anneal_epochs = anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _gap(self, step: int) -> float:
        """The share of the way to `swa_lr` that is left."""
        if step >= self.anneal_epochs:
            return 0.0
        between = cosine_between if self._anneal_strategy == "cos" else linear_between
        return between(1, 0, max(step, 0) / self.anneal_epochs)

    def get_lr(self) -> Rates:
        now = self._gap(self._step_count - 1)
        shrink = now and now / self._gap(self._step_count - 2)
        return [linear_between(g["swa_lr"], g["lr"], shrink) for g in self.optimizer.param_groups]
