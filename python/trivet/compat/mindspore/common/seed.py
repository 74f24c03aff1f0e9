"""The global seed."""

import functools

from .... import _C

_seed: int | None = None


@functools.lru_cache(maxsize=1024)  # A program may give each step a seed of its own.
def _stream_of(seed: int | None) -> _C.Generator | None:
    """Calls with one seed continue one stream, so that a loop does not repeat its draws."""
    return None if seed is None or seed <= 0 else _C.Generator().manual_seed(seed)


def set_seed(seed: int) -> None:
    """Seeds initializers, random ops and datasets, and with those Python's and NumPy's draws."""
    from ..dataset import config

    global _seed
    if isinstance(seed, bool) or not isinstance(seed, int):
        raise TypeError(f"set_seed: the seed must be an int, got {type(seed).__name__}")
    if seed < 0:
        raise ValueError(f"set_seed: the seed must not be negative, got {seed}")
    config.set_seed(seed)
    _C.default_generator.manual_seed(seed)
    _stream_of.cache_clear()
    _seed = seed


def get_seed() -> int | None:
    return _seed
