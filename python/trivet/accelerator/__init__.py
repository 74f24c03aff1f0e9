"""The accelerator that a program sees: an NPU, else a GPU, or D under `trivet run --device D`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from .. import _C
from ..types import Device
from . import _choice
from ._streams import Event as Event
from ._streams import Stream as Stream
from ._streams import set_stream
from .memory import (
    empty_cache,
    get_memory_info,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
)

__all__ = [
    "current_accelerator",
    "current_device_index",
    "current_stream",
    "device_count",
    "device_index",
    "empty_cache",
    "get_memory_info",
    "is_available",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
    "set_device_index",
    "set_stream",
    "synchronize",
]

current_stream = Stream._current


def device_count() -> int:
    return _C.device_count(_choice.resolve())


def is_available() -> bool:
    return device_count() > 0


def current_accelerator(check_available: bool = False) -> _C.device | None:
    return _C.device(_choice.known_as()) if is_available() else None


def get_device_module(device: Device = None) -> ModuleType:
    """Such as `trivet.cuda`. By default it is the accelerator's, or else the CPU's."""
    kind = _C.device(device or current_accelerator() or "cpu").type
    if kind not in ("cpu", "cuda", "mps", "npu", "xpu"):
        raise RuntimeError(f"the device '{kind}' has no module")
    return import_module(f"trivet.{kind}")


def current_device_index() -> int:
    return _choice.opened().index or 0


def set_device_index(device: Device, /) -> None:
    """For this thread. A negative index changes nothing."""
    if not _choice.asks_for_nothing(device):
        _C.set_current_device(_choice.opened(device))


@contextmanager
def device_index(device: Device, /) -> Iterator[None]:
    if _choice.asks_for_nothing(device):
        yield
        return
    before = _C.resolve_device(_choice.resolve(device).type)
    set_device_index(device)
    try:
        yield
    finally:
        _C.set_current_device(before)


def synchronize(device: Device = None, /) -> None:
    """Waits for the calls that are queued, and for those that graph mode has recorded."""
    _C.synchronize(_choice.resolve(device))
