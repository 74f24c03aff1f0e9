"""Dynamic loss scaling, which keeps small float16 gradients from rounding to zero."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _C, cuda
from .._tensor import Tensor
from ..autograd.grad_mode import no_grad

if TYPE_CHECKING:
    from ..optim import Optimizer


@dataclass
class _Unscaled:
    """What has happened to one optimizer's gradients since the last `update`."""

    finite: list[Tensor]  # one verdict for each device
    has_stepped: bool = False


def _gradients_by_device(optimizer: Optimizer) -> dict[_C.device, list[Tensor]]:
    gradients = defaultdict(list)
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if (gradient := parameter.grad) is None:
                continue
            if gradient.dtype == _C.float16:
                raise ValueError(
                    "Attempting to unscale FP16 gradients. They would underflow again: keep the "
                    "parameters in float32, and let autocast lower them"
                )
            gradients[gradient.device].append(gradient)
    return gradients


class GradScaler:
    """Scales the loss, skips each step whose gradients overflow, and adapts the scale.

    A step is `scale(loss).backward()`, then `step(optimizer)` for each optimizer, then `update()`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cuda" and not cuda.is_available():
            warnings.warn(
                "GradScaler is enabled, but CUDA is not available. Disabling.", stacklevel=2
            )
            enabled = False
        if enabled and not (growth_factor > 1 and backoff_factor < 1):
            raise AssertionError(
                "GradScaler: growth_factor must be above 1 and backoff_factor below 1, "
                f"got {growth_factor} and {backoff_factor}"
            )
        self._device = device
        self._enabled = enabled
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._init_scale, self._init_growth_tracker = init_scale, 0
        # Made on the device of the first loss, where they can be updated without waiting for it.
        self._scale: Tensor | None = None
        self._growth_tracker: Tensor | None = None
        self._unscaled: dict[int, _Unscaled] = {}

    def _place(self, device: _C.device) -> Tensor:
        if self._scale is None:
            self._scale = _C.full((), self._init_scale, dtype=_C.float32, device=device)
            self._growth_tracker = self._scale.new_full(
                (), self._init_growth_tracker, dtype=_C.int32
            )
        return self._scale

    def _state_for(self, method: str) -> tuple[Tensor, Tensor]:
        if self._scale is None or self._growth_tracker is None:
            raise AssertionError(f"GradScaler.{method}: no loss has gone through scale() yet")
        return self._scale, self._growth_tracker

    def scale(self, outputs: Any) -> Any:
        """Multiplies a tensor, or each of an iterable of them, by the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._place(outputs.device).to(outputs.device)
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError(f"GradScaler.scale: expected tensors, got {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    @no_grad()
    def unscale_(self, optimizer: Optimizer) -> None:
        """Gives the gradients their true size ahead of `step`, for clipping them."""
        if not self._enabled:
            return
        scale, _ = self._state_for("unscale_")
        if earlier := self._unscaled.get(id(optimizer)):
            raise RuntimeError(
                "unscale_() is being called after step()."
                if earlier.has_stepped
                else "unscale_() has already been called on this optimizer since the last update()."
            )
        groups = _gradients_by_device(optimizer).items()
        finite = [_C.internal.unscale(gradients, scale.to(device)) for device, gradients in groups]
        # A device that saturates reports an overflow once, and it may be of any gradient.
        for other in self._unscaled.values():
            finite += [verdict for verdict in other.finite if _C.saturates(verdict.device)]
        self._unscaled[id(optimizer)] = _Unscaled(finite)

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscales the gradients and calls `optimizer.step`, unless one of them is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("GradScaler.step: a closure would compute gradients left scaled")
        self._state_for("step")
        if id(optimizer) not in self._unscaled:
            self.unscale_(optimizer)
        unscaled = self._unscaled[id(optimizer)]
        if unscaled.has_stepped:
            raise RuntimeError("step() has already been called since the last update().")
        if not unscaled.finite:
            raise AssertionError("GradScaler.step: none of the parameters has a gradient")
        is_finite = all(_C.read_for_op("GradScaler.step", bool, x) for x in unscaled.finite)
        result = optimizer.step(*args, **kwargs) if is_finite else None
        unscaled.has_stepped = True
        return result

    @no_grad()
    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Ends an iteration: backs off after an overflow, grows after a long run without one."""
        if not self._enabled:
            return
        scale, streak = self._state_for("update")
        if isinstance(new_scale, Tensor):
            if new_scale.numel() != 1 or new_scale.requires_grad:
                raise AssertionError(
                    "GradScaler.update: new_scale must be one number that requires no gradient"
                )
            scale.copy_(new_scale.reshape(()))
        elif new_scale is not None:
            scale.fill_(new_scale)
        else:
            finite = [x.to(scale.device) for each in self._unscaled.values() for x in each.finite]
            if not finite:
                raise AssertionError("GradScaler.update: no step() or unscale_() came before it")
            settings = self._growth_factor, self._backoff_factor, self._growth_interval
            _C.internal.update_loss_scale(scale, streak, _C.stack(finite).all(), *settings)
        self._unscaled.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        if not self._enabled:
            return 1.0
        return self._init_scale if self._scale is None else float(self._scale)

    def _get_growth_tracker(self) -> int:
        streak = self._growth_tracker
        return self._init_growth_tracker if streak is None else int(streak)

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._get_growth_tracker(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("GradScaler: the state is empty, as a disabled scaler saves it")
        # Everything is read first, so that an incomplete state changes nothing.
        scale, streak = float(state_dict["scale"]), int(state_dict["_growth_tracker"])
        self._growth_factor, self._backoff_factor, self._growth_interval = (
            state_dict[key] for key in ("growth_factor", "backoff_factor", "growth_interval")
        )
        self._init_scale, self._init_growth_tracker = scale, streak
        if self._scale is not None and self._growth_tracker is not None:
            self._scale.fill_(scale)
            self._growth_tracker.fill_(streak)

    def __getstate__(self) -> dict[str, Any]:
        if self._unscaled:
            raise AssertionError("GradScaler: pickle it after update(), not within an iteration")
        numbers = {
            "_init_scale": self.get_scale(),
            "_init_growth_tracker": self._get_growth_tracker(),
        }
        return vars(self) | numbers | {"_scale": None, "_growth_tracker": None, "_unscaled": {}}
