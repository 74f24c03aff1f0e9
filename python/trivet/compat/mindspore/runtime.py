"""Waiting for the device, measuring its memory, and checking that it computes."""

from typing import Any

from ... import _C, _lazy
from .context import get_context
from .hal import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    reset_peak_memory_stats,
    synchronize,
)

__all__ = [
    "empty_cache",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
    "set_memory",
    "synchronize",
]


def set_memory(*args: Any, **options: Any) -> None:
    """They steer MindSpore's memory pool. Trivet's grows as it is needed."""


def run_check() -> None:
    target = get_context("device_target")
    if _C.ones(2).sum().item() != 2:
        raise RuntimeError(f"run_check: {target} computed a wrong sum")
    print(f"Trivet stands in for MindSpore, and computes on {target}.")


__getattr__ = _lazy.importer(__name__, {})
