"""The options for parallel training. Of the ways to split a job, Trivet has data parallelism."""

from __future__ import annotations

from typing import Any

from .... import _lazy
from ..communication import management


class ParallelMode:
    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"


_DEFAULTS = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "gradients_mean": False,
    "parameter_broadcast": False,
    "pipeline_stages": 1,
}
_settings: dict[str, Any] = dict(_DEFAULTS)


def set_auto_parallel_context(**options: Any) -> None:
    """On one device every mode computes the same."""
    size, mode = management._size_of_the_job(), options.get("parallel_mode")
    if options.get("device_num", size) not in (1, size):
        raise ValueError(
            f"device_num is {options['device_num']}, but the job has {size} of them; start it "
            f"with `trivet run --nproc {options['device_num']}`"
        )
    if size > 1 and mode not in (None, ParallelMode.STAND_ALONE, ParallelMode.DATA_PARALLEL):
        raise NotImplementedError(f"on several devices, Trivet has only data_parallel, got {mode}")
    _settings.update(options)


def get_auto_parallel_context(attr_key: str) -> Any:
    place = {"device_num": management.get_group_size(), "global_rank": management.get_rank()}
    if attr_key not in (known := place | _settings):
        raise ValueError(f"the parallel context has no option {attr_key!r}")
    return known[attr_key]


def _is_data_parallel() -> bool:
    """Whether training cells combine their gradients with those of other ranks."""
    if _settings["parallel_mode"] != ParallelMode.DATA_PARALLEL:
        return False
    if management._size_of_the_job() != management.get_group_size():
        raise RuntimeError("data_parallel: call mindspore.communication.init() first")
    return management.get_group_size() > 1


def reset_auto_parallel_context() -> None:
    _settings.clear()
    _settings.update(_DEFAULTS)


def set_algo_parameters(**options: Any) -> None:
    """They steer the search for a way to split a model, which Trivet never does."""


__getattr__ = _lazy.importer(__name__, {})
