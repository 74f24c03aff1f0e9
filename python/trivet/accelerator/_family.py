"""The functions that `cuda` and `npu` have in common, each for its own kind of device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, TypeVar

from .. import _C, Tensor, accelerator, random
from ..types import Device
from . import _choice, memory

_Result_co = TypeVar("_Result_co", covariant=True)


class _OfDevice(Protocol[_Result_co]):
    def __call__(self, device: Device = None) -> _Result_co: ...


class Family:
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def resolve(self, device: Device = None) -> _C.device:
        return _choice.resolve(device, self._kind)

    def bind(self, function: Callable[[Device], _Result_co]) -> _OfDevice[_Result_co]:
        """Makes a function of `accelerator` take a device of this kind, by default the current."""

        @functools.wraps(function)
        def call(device: Device = None) -> _Result_co:
            return function(self.resolve(device))

        return call

    def device_count(self) -> int:
        return _C.device_count(self.resolve())

    def is_available(self) -> bool:
        return self.device_count() > 0

    def init(self) -> None:
        _choice.opened(None, self._kind)

    def is_initialized(self) -> bool:
        device = self.resolve()
        return _choice.is_host(device) or any(x.type == device.type for x in _C.open_accelerators())

    def current_device(self) -> int:
        return _choice.opened(None, self._kind).index or 0

    def set_device(self, device: Device) -> None:
        if not _choice.asks_for_nothing(device):
            accelerator.set_device_index(self.resolve(device))

    def device(self, device: Device) -> AbstractContextManager[None]:
        if _choice.asks_for_nothing(device):
            return nullcontext()
        return accelerator.device_index(self.resolve(device))

    def device_of(self, obj: Tensor) -> AbstractContextManager[None]:
        return self.device(None if _choice.is_host(obj.device) else obj.device)

    def get_device_name(self, device: Device = None) -> str:
        resolved = self.resolve(device)
        return _C.device_properties(resolved).name or f"Trivet {resolved}"

    def memory_summary(self, device: Device = None, abbreviated: bool = False) -> str:
        return memory.memory_summary(self.resolve(device))

    def set_per_process_memory_fraction(self, fraction: float, device: Device = None) -> None:
        memory.set_per_process_memory_fraction(fraction, self.resolve(device))

    def manual_seed(self, seed: int) -> None:
        """Every device draws from the default generator. Without one, this leaves it alone."""
        if self.is_available():
            random.manual_seed(seed)

    def seed(self) -> None:
        if self.is_available():
            random.seed()

    def initial_seed(self) -> int:
        self.init()
        return random.initial_seed()

    def get_rng_state(self, device: Device = None) -> Tensor:
        _choice.opened(device, self._kind)
        return random.get_rng_state()

    def set_rng_state(self, new_state: Tensor, device: Device = None) -> None:
        """Ignores a state that PyTorch saved for a device, which has no counterpart here."""
        if self.is_available() and new_state.shape == random.get_rng_state().shape:
            random.set_rng_state(new_state)

    def get_rng_state_all(self) -> list[Tensor]:
        return [random.get_rng_state() for _ in range(self.device_count())]

    def set_rng_state_all(self, new_states: Iterable[Tensor]) -> None:
        for state in new_states:
            self.set_rng_state(state)
