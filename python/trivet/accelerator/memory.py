"""The figures of an accelerator's caching allocator. A device that is not in use has zeros."""

from __future__ import annotations

import os

from .. import _C
from ..types import Device
from . import _choice


def memory_stats(device: Device = None) -> dict[str, int]:
    """Empty until the device is used, so that asking opens none."""
    resolved = _choice.resolve(device)
    if not _choice.is_host(resolved) and resolved not in _C.open_accelerators():
        return {}
    return _C.memory_statistics(resolved)


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device).get("allocated_bytes.all.current", 0)


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device).get("allocated_bytes.all.peak", 0)


def memory_reserved(device: Device = None) -> int:
    return memory_stats(device).get("reserved_bytes.all.current", 0)


def max_memory_reserved(device: Device = None) -> int:
    return memory_stats(device).get("reserved_bytes.all.peak", 0)


def reset_peak_memory_stats(device: Device = None) -> None:
    _C.reset_memory_peaks(_choice.resolve(device))


def empty_cache() -> None:
    """Gives every segment that holds no tensor back to its device."""
    for device in _C.open_accelerators():
        _C.empty_device_cache(device)


def get_memory_info(device: Device = None) -> tuple[int, int]:
    """The free and the total bytes, as the driver counts them."""
    resolved = _choice.resolve(device)
    if not _choice.is_host(resolved):
        properties = _C.device_properties(resolved)
        return properties.free_bytes, properties.total_bytes
    page = os.sysconf("SC_PAGE_SIZE")
    return page * os.sysconf("SC_AVPHYS_PAGES"), page * os.sysconf("SC_PHYS_PAGES")


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    if not 0 <= fraction <= 1:
        raise ValueError(f"a fraction of the memory is between 0 and 1, got {fraction}")
    _, total = get_memory_info(device)
    _C.set_memory_limit(_choice.resolve(device), int(fraction * total))


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    figures = memory_stats(device)
    columns = ("current", "peak", "allocated", "freed")
    lines = [f"{_choice.resolve(device)!s:16}" + "".join(f"{name:>18}" for name in columns)]
    for row in ("allocated_bytes", "reserved_bytes", "allocation", "segment"):
        cells = (f"{figures.get(f'{row}.all.{name}', 0):>18,}" for name in columns)
        lines.append(f"{row:16}" + "".join(cells))
    return "\n".join(lines)
