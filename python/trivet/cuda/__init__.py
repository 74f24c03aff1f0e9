"""What CUDA programs ask. Trivet has no CUDA back end, so another device must stand in for it.

That is D under `trivet run --device D`, and the NPU after `transfer_to_npu`.
"""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import trivet

from .. import OutOfMemoryError as OutOfMemoryError
from .. import _lazy, npu
from .._tensor_types import legacy_type
from ..accelerator import _choice
from ..npu import Event as Event
from ..npu import Stream as Stream
from ..npu import device_of as device_of
from ..npu import empty_cache as empty_cache
from ..npu import set_stream as set_stream
from ..npu import stream as stream
from ..types import Device

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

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

__getattr__ = _lazy.importer(__name__, {})


def is_available() -> bool:
    return _choice.is_redirected()


def is_current_stream_capturing() -> bool:
    return False


def get_arch_list() -> list[str]:
    return []


def is_tf32_supported() -> bool:
    return False


def ipc_collect() -> None:
    """No device memory is shared between processes, so there is none to collect."""


def _require() -> None:
    if not is_available():
        raise RuntimeError(
            "CUDA is not available; `trivet run --device cpu` runs a program that is written for "
            "it on the CPU"
        )


def _forward(
    function: Callable[_Parameters, _Result], absent: Callable[[], _Result] | None = None
) -> Callable[_Parameters, _Result]:
    """Calls `function` if a device stands in. If none does, it answers `absent()`, or raises."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if absent is not None and not is_available():
            return absent()
        _require()
        return function(*args, **kwargs)

    return call


init = _forward(npu.init)
is_initialized = _forward(npu.is_initialized, bool)
device_count = _forward(npu.device_count, int)
current_device = _forward(npu.current_device)
synchronize = _forward(npu.synchronize)
get_device_name = _forward(npu.get_device_name)
is_bf16_supported = _forward(npu.is_bf16_supported, bool)
current_stream = _forward(npu.current_stream)
default_stream = _forward(npu.default_stream)

mem_get_info = _forward(npu.mem_get_info)
memory_allocated = _forward(npu.memory_allocated, int)
max_memory_allocated = _forward(npu.max_memory_allocated, int)
memory_reserved = _forward(npu.memory_reserved, int)
max_memory_reserved = _forward(npu.max_memory_reserved, int)
memory_stats = _forward(npu.memory_stats, dict)
memory_summary = _forward(npu.memory_summary)
reset_peak_memory_stats = _forward(npu.reset_peak_memory_stats)
memory_cached, max_memory_cached = memory_reserved, max_memory_reserved
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats
set_per_process_memory_fraction = _forward(npu.set_per_process_memory_fraction)

manual_seed = manual_seed_all = _forward(npu.manual_seed, lambda: None)
seed = seed_all = _forward(npu.seed, lambda: None)
initial_seed = _forward(npu.initial_seed)
get_rng_state = _forward(npu.get_rng_state)
set_rng_state = _forward(npu.set_rng_state, lambda: None)
get_rng_state_all = _forward(npu.get_rng_state_all, list)
set_rng_state_all = _forward(npu.set_rng_state_all, lambda: None)


def set_device(device: Device) -> None:
    if not _choice.asks_for_nothing(device):
        _require()
    npu.set_device(device)


def device(device: Device) -> AbstractContextManager[None]:
    if not _choice.asks_for_nothing(device):
        _require()
    return npu.device(device)


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    multi_processor_count: int
    # The compute capability: no feature of any CUDA generation may be counted on.
    major: int = 0
    minor: int = 0


def get_device_properties(device: Device = None) -> DeviceProperties:
    _, total = mem_get_info(device)
    return DeviceProperties(get_device_name(device), total, trivet.get_num_threads())


def get_device_capability(device: Device = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor
