"""Ascend NPUs, under torch_npu's names. Under `trivet run --device D`, D answers for them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from .. import _C, Tensor, _lazy, accelerator, random
from .. import OutOfMemoryError as OutOfMemoryError
from .._tensor_types import legacy_type
from ..accelerator import _choice
from ..accelerator import device_count as device_count
from ..accelerator import is_available as is_available
from ..accelerator._streams import Event as Event
from ..accelerator._streams import Stream as Stream
from ..accelerator._streams import current_stream as current_stream
from ..accelerator._streams import default_stream as default_stream
from ..accelerator._streams import set_stream as set_stream
from ..accelerator._streams import stream as stream
from ..accelerator.memory import empty_cache as empty_cache
from ..accelerator.memory import max_memory_allocated as max_memory_allocated
from ..accelerator.memory import max_memory_reserved as max_memory_reserved
from ..accelerator.memory import memory_allocated as memory_allocated
from ..accelerator.memory import memory_reserved as memory_reserved
from ..accelerator.memory import memory_stats as memory_stats
from ..accelerator.memory import memory_summary as memory_summary
from ..accelerator.memory import reset_peak_memory_stats as reset_peak_memory_stats
from ..accelerator.memory import set_per_process_memory_fraction as set_per_process_memory_fraction
from ..types import Device
from ._options import config as config
from ._options import conv as conv
from ._options import is_jit_compile_false as is_jit_compile_false
from ._options import matmul as matmul
from ._options import set_compile_mode as set_compile_mode
from ._options import set_option as set_option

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

current_device = accelerator.current_device_index
mem_get_info = accelerator.get_memory_info
__getattr__ = _lazy.importer(__name__, {})


def init() -> None:
    _choice.opened()


def is_initialized() -> bool:
    return _choice.is_host(_choice.resolve()) or bool(_C.open_accelerators())


def set_device(device: Device) -> None:
    accelerator.set_device_index(device)


def device(device: Device) -> AbstractContextManager[None]:
    return accelerator.device_index(device)


def device_of(obj: Tensor) -> AbstractContextManager[None]:
    return device(None if _choice.is_host(obj.device) else obj.device)


def synchronize(device: Device = None) -> None:
    accelerator.synchronize(device)


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int


def get_device_name(device: Device = None) -> str:
    resolved = _choice.resolve(device)
    return _C.device_properties(resolved).name or f"Trivet {resolved}"


def get_device_properties(device: Device = None) -> DeviceProperties:
    return DeviceProperties(get_device_name(device), mem_get_info(device)[1])


def is_bf16_supported(including_emulation: bool = False) -> bool:
    """The chips that saturate are those without bfloat16, where it is computed in float32."""
    return is_available() and (including_emulation or not _C.saturates(_choice.resolve()))


def get_npu_overflow_flag() -> bool:
    """Whether a result has saturated since the flag was last read or cleared."""
    return _C.take_overflow(_choice.resolve())


def clear_npu_overflow_flag() -> None:
    get_npu_overflow_flag()


def manual_seed(seed: int) -> None:
    """Every device draws from the default generator. Without an NPU, this leaves it alone."""
    if is_available():
        random.manual_seed(seed)


def seed() -> None:
    if is_available():
        random.seed()


manual_seed_all, seed_all = manual_seed, seed


def initial_seed() -> int:
    init()
    return random.initial_seed()


def get_rng_state(device: Device = None) -> Tensor:
    _choice.opened(device)
    return random.get_rng_state()


def set_rng_state(new_state: Tensor, device: Device = None) -> None:
    """Ignores a state that torch_npu or CUDA saved, which has no counterpart here."""
    if is_available() and new_state.shape == random.get_rng_state().shape:
        random.set_rng_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    return [random.get_rng_state() for _ in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    for state in new_states:
        set_rng_state(state)
