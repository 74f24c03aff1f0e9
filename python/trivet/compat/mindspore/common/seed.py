"""The global seed."""

from .... import _C

_seed: int | None = None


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
    _seed = seed


def get_seed() -> int | None:
    return _seed
