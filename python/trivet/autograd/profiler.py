"""PyTorch's older profiler: `trivet.profiler` without a schedule."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from .. import profiler as _profiler
from ..profiler import ProfilerActivity, record_function
from ..profiler._events import EventList, FunctionEvent
from ..profiler._profile import warn_of_unrecorded

__all__ = ["EventList", "FunctionEvent", "emit_itt", "emit_nvtx", "profile", "record_function"]


class profile(_profiler.profile):
    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        use_kineto: bool = False,
        use_cpu: bool = True,
        **options: Any,
    ) -> None:
        self.enabled = enabled
        wants_device = enabled and bool(use_cuda or use_device)
        super().__init__(activities=[ProfilerActivity.CPU], use_cuda=wants_device, **options)

    def __enter__(self) -> Any:
        return super().__enter__() if self.enabled else None

    def __str__(self) -> str:
        return self.table()


class emit_nvtx(nullcontext[None]):
    """These two label ops for NVIDIA's and Intel's profilers, which Trivet does not do."""

    def __init__(self, enabled: bool = True, record_shapes: bool = False) -> None:
        super().__init__()
        warn_of_unrecorded(**{type(self).__name__: enabled})


class emit_itt(emit_nvtx):
    pass
