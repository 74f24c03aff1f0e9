"""Devices and their memory. A function without a `device_target` means the context's device."""

from __future__ import annotations

from ... import _C, _lazy
from ...accelerator import memory as _memory
from . import context as _context


def _device(target: str | None = None) -> _C.device:
    return _C.get_default_device() if target is None else _context._device_named(target)


def device_count(device_target: str | None = None) -> int:
    return _C.device_count(_device(device_target))


def is_available(device_target: str) -> bool:
    return device_count(device_target) > 0


def is_initialized(device_target: str) -> bool:
    device = _device(device_target)
    return device.type == "cpu" or device in _C.open_accelerators()


def synchronize() -> None:
    _C.synchronize(_device())


def empty_cache() -> None:
    _memory.empty_cache()


def _bytes(target: str | None, figure: str) -> int:
    """As in MindSpore, the CPU's memory is not counted."""
    device = _device(target)
    return 0 if device.type == "cpu" else _memory.memory_stats(device).get(figure, 0)


def memory_allocated(device_target: str | None = None) -> int:
    return _bytes(device_target, "allocated_bytes.all.current")


def max_memory_allocated(device_target: str | None = None) -> int:
    return _bytes(device_target, "allocated_bytes.all.peak")


def memory_reserved(device_target: str | None = None) -> int:
    return _bytes(device_target, "reserved_bytes.all.current")


def max_memory_reserved(device_target: str | None = None) -> int:
    return _bytes(device_target, "reserved_bytes.all.peak")


def reset_peak_memory_stats(device_target: str | None = None) -> None:
    if (device := _device(device_target)).type != "cpu":
        _memory.reset_peak_memory_stats(device)


__getattr__ = _lazy.importer(__name__, {})
