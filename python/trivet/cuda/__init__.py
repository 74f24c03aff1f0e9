"""What CUDA programs ask. Trivet has no CUDA back end; `trivet run --device D` answers with D."""

import os
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import trivet

from .. import OutOfMemoryError as OutOfMemoryError
from .. import _lazy, accelerator
from .._tensor_types import legacy_type
from ..accelerator import device_count as device_count
from ..accelerator import is_available as is_available
from ..types import Device

BoolTensor = legacy_type("BoolTensor", "cuda")
ByteTensor = legacy_type("ByteTensor", "cuda")
CharTensor = legacy_type("CharTensor", "cuda")
ShortTensor = legacy_type("ShortTensor", "cuda")
IntTensor = legacy_type("IntTensor", "cuda")
LongTensor = legacy_type("LongTensor", "cuda")
HalfTensor = legacy_type("HalfTensor", "cuda")
BFloat16Tensor = legacy_type("BFloat16Tensor", "cuda")
FloatTensor = legacy_type("FloatTensor", "cuda")
DoubleTensor = legacy_type("DoubleTensor", "cuda")

current_device = accelerator.current_device_index
is_initialized = is_available
__getattr__ = _lazy.importer(__name__, {})


def set_device(device: Device) -> None:
    accelerator.set_device_index(device)


def device(device: Device) -> AbstractContextManager[None]:
    if device is not None:
        set_device(device)
    return nullcontext()


def synchronize(device: Device = None) -> None:
    accelerator.synchronize(device)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return is_available()


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    multi_processor_count: int
    # The compute capability: no feature of any CUDA generation may be counted on.
    major: int = 0
    minor: int = 0


def get_device_properties(device: Device = None) -> DeviceProperties:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return DeviceProperties(f"Trivet {accelerator._require()}", memory, trivet.get_num_threads())


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: Device = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def memory_allocated(device: Device = None) -> int:
    """No tensor is in an accelerator's memory, so every count of it is zero."""
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def reset_peak_memory_stats(device: Device = None) -> None:
    accelerator._require()


def empty_cache() -> None:
    """No accelerator's memory is cached, so there is none to give back."""


def manual_seed(seed: int) -> None:
    """The device that stands in draws from the default generator. Without one, do nothing."""
    if is_available():
        trivet.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state(device: Device = "cuda") -> trivet.Tensor:
    accelerator._require()
    return trivet.get_rng_state()


def set_rng_state(new_state: trivet.Tensor, device: Device = "cuda") -> None:
    """Ignores the state of a real CUDA generator, which has no counterpart here."""
    if is_available() and new_state.shape == trivet.get_rng_state().shape:
        trivet.set_rng_state(new_state)


def get_rng_state_all() -> list[trivet.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[trivet.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


class Event:
    """A point in time. Work is finished when its call returns, so an event never has to wait."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._seconds: float | None = None

    def record(self) -> None:
        synchronize()
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        if self._seconds is None or end_event._seconds is None:
            raise ValueError("elapsed_time: both events must have been recorded")
        return 1e3 * (end_event._seconds - self._seconds)
