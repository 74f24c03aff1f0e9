"""NVIDIA's GPUs. Under `trivet run --device D`, D answers for them."""

from dataclasses import dataclass

from .. import _C, _lazy, accelerator
from .. import OutOfMemoryError as OutOfMemoryError
from .._tensor_types import legacy_type
from ..accelerator import _streams
from ..accelerator import memory as _memory
from ..accelerator._family import Family
from ..accelerator._streams import set_stream as set_stream
from ..accelerator._streams import stream as stream
from ..accelerator.memory import empty_cache as empty_cache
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

_family = Family("cuda")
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
memory_cached, max_memory_cached = memory_reserved, max_memory_reserved
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats

manual_seed = manual_seed_all = _family.manual_seed
seed = seed_all = _family.seed
initial_seed = _family.initial_seed
get_rng_state = _family.get_rng_state
set_rng_state = _family.set_rng_state
get_rng_state_all = _family.get_rng_state_all
set_rng_state_all = _family.set_rng_state_all

__getattr__ = _lazy.importer(__name__, {})


class Stream(_streams.Stream):
    _kind = "cuda"


class Event(_streams.Event):
    _streams = Stream


current_stream, default_stream = Stream._current, Stream._default


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    multi_processor_count: int
    # The compute capability. It is 0.0 for a device that stands in for a GPU.
    major: int
    minor: int


def get_device_properties(device: Device = None) -> DeviceProperties:
    found = _C.device_properties(_family.resolve(device))
    processors = found.processors or _C.get_num_threads()
    _, total = mem_get_info(device)
    return DeviceProperties(get_device_name(device), total, processors, found.major, found.minor)


def get_device_capability(device: Device = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def get_arch_list() -> list[str]:
    """Kernels are compiled for the GPU at hand."""
    major, minor = get_device_capability() if is_available() else (0, 0)
    return [f"sm_{major}{minor}"] if major else []


def is_tf32_supported() -> bool:
    return is_available() and get_device_capability() >= (8, 0)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """A GPU without bfloat16 computes it in float32. A chip that saturates counts as lacking it."""
    if not is_available() or _C.saturates(_family.resolve()):
        return False
    return including_emulation or not 0 < get_device_capability()[0] < 8


def is_current_stream_capturing() -> bool:
    return False


def ipc_collect() -> None:
    """No device memory is shared between processes, so there is none to collect."""
