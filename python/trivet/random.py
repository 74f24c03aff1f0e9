"""The state of the default random generator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, SupportsInt

from ._C import Generator, default_generator
from ._tensor import Tensor


def manual_seed(seed: SupportsInt | str) -> Generator:
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Seeds the generator from the system, and returns the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)


@contextmanager
def fork_rng(
    devices: Any = None, enabled: bool = True, *, device_type: Any = None
) -> Iterator[None]:
    """Puts the generator's state back at the end. Every device draws from that one generator."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
