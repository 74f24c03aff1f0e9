"""Ascend NPUs, under torch_npu's names. Under `trivet run --device D`, D answers for them."""

from __future__ import annotations

from dataclasses import dataclass

from .. import _C, OutOfMemoryError, _lazy, accelerator
from .._tensor_types import legacy_type
from ..accelerator import _streams
from ..accelerator import memory as _memory
from ..accelerator._family import Family
from ..accelerator._streams import set_stream, stream
from ..accelerator.memory import empty_cache
from ..types import Device
from ._options import config, conv, is_jit_compile_false, matmul, set_compile_mode, set_option

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "Event",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "OutOfMemoryError",
    "ShortTensor",
    "Stream",
    "clear_npu_overflow_flag",
    "config",
    "conv",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "device_of",
    "empty_cache",
    "get_device_name",
    "get_device_properties",
    "get_npu_overflow_flag",
    "get_rng_state",
    "get_rng_state_all",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "is_jit_compile_false",
    "manual_seed",
    "manual_seed_all",
    "matmul",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_compile_mode",
    "set_device",
    "set_option",
    "set_per_process_memory_fraction",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
    "synchronize",
]

BoolTensor = legacy_type("BoolTensor", "npu")
ByteTensor = legacy_type("ByteTensor", "npu")
CharTensor = legacy_type("CharTensor", "npu")
ShortTensor = legacy_type("ShortTensor", "npu")
IntTensor = legacy_type("IntTensor", "npu")
LongTensor = legacy_type("LongTensor", "npu")
HalfTensor = legacy_type("HalfTensor", "npu")
BFloat16Tensor = legacy_type("BFloat16Tensor", "npu")
FloatTensor = legacy_type("FloatTensor", "npu")
DoubleTensor = legacy_type("DoubleTensor", "npu")

_family = Family("npu")
is_available = _family.is_available
device_count = _family.device_count
init = _family.init
is_initialized = _family.is_initialized
current_device = _family.current_device
set_device = _family.set_device
device = _family.device
device_of = _family.device_of
get_device_name = _family.get_device_name
synchronize = _family.bind(accelerator.synchronize)

mem_get_info = _family.bind(_memory.get_memory_info)
memory_allocated = _family.bind(_memory.memory_allocated)
max_memory_allocated = _family.bind(_memory.max_memory_allocated)
memory_reserved = _family.bind(_memory.memory_reserved)
max_memory_reserved = _family.bind(_memory.max_memory_reserved)
memory_stats = _family.bind(_memory.memory_stats)
reset_peak_memory_stats = _family.bind(_memory.reset_peak_memory_stats)
memory_summary = _family.memory_summary
set_per_process_memory_fraction = _family.set_per_process_memory_fraction

manual_seed = manual_seed_all = _family.manual_seed
seed = seed_all = _family.seed
initial_seed = _family.initial_seed
get_rng_state = _family.get_rng_state
set_rng_state = _family.set_rng_state
get_rng_state_all = _family.get_rng_state_all
set_rng_state_all = _family.set_rng_state_all

__getattr__ = _lazy.importer(__name__, {})


class Stream(_streams.Stream):
    _kind = "npu"


class Event(_streams.Event):
    _streams = Stream


current_stream, default_stream = Stream._current, Stream._default


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int


def get_device_properties(device: Device = None) -> DeviceProperties:
    return DeviceProperties(get_device_name(device), mem_get_info(device)[1])


def is_bf16_supported(including_emulation: bool = False) -> bool:
    """The chips that saturate are those without bfloat16, where it is computed in float32."""
    return is_available() and (including_emulation or not _C.saturates(_family.resolve()))


def get_npu_overflow_flag() -> bool:
    """Whether a result has saturated since the flag was last read or cleared."""
    return _C.take_overflow(_family.resolve())


def clear_npu_overflow_flag() -> None:
    get_npu_overflow_flag()
