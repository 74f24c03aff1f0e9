"""`trivet.amp`, for the NPU."""

from __future__ import annotations

import functools
import warnings

from .. import _C, Tensor, accelerator, amp

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]

custom_fwd = functools.partial(amp.custom_fwd, device_type="npu")
custom_bwd = functools.partial(amp.custom_bwd, device_type="npu")


class autocast(amp.autocast):
    def __init__(
        self, enabled: bool = True, dtype: _C.dtype = _C.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("npu", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """With `dynamic=False` it still skips a step that overflows, but keeps its scale."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        dynamic: bool = True,
        enabled: bool = True,
    ) -> None:
        if enabled and not accelerator.is_available():
            warnings.warn("GradScaler is enabled, but there is no NPU. Disabling.", stacklevel=2)
            enabled = False
        super().__init__("npu", init_scale, growth_factor, backoff_factor, growth_interval, enabled)
        self._is_dynamic = dynamic

    def update(self, new_scale: float | Tensor | None = None) -> None:
        keeps_scale = new_scale is None and not self._is_dynamic
        super().update(self.get_scale() if keeps_scale else new_scale)
