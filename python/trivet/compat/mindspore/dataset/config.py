"""The pipelines' seed, and the settings of MindSpore's workers."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import numpy

from .... import _lazy
from .. import _checks
from . import _chance

_UNSEEDED = 5489  # what MindSpore reports then


def set_seed(seed: int) -> None:
    """Seeds Python's and NumPy's generators too, which a source or a transform may use."""
    _chance.set_seed(_checks.whole(seed, "seed", least=0))
    random.seed(seed)
    numpy.random.seed(seed)


def get_seed() -> int:
    return _UNSEEDED if _chance.seed is None else _chance.seed


def _kept_setting(value: Any) -> tuple[Callable[[], Any], Callable[[Any], None]]:
    """Rows are computed when they are asked for, so a setting of the workers changes nothing."""

    def set_value(new_value: Any) -> None:
        nonlocal value
        value = new_value

    return lambda: value, set_value


get_prefetch_size, set_prefetch_size = _kept_setting(16)
get_num_parallel_workers, set_num_parallel_workers = _kept_setting(8)
get_enable_shared_mem, set_enable_shared_mem = _kept_setting(True)
get_enable_autotune, set_enable_autotune = _kept_setting(False)
get_numa_enable, set_numa_enable = _kept_setting(False)
get_debug_mode, set_debug_mode = _kept_setting(False)

__getattr__ = _lazy.importer(__name__, {})
