"""The options for parallel training, which scripts set even when they run on one device."""

from __future__ import annotations

from typing import Any

from ... import _lazy


class ParallelMode:
    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"


_DEFAULTS = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "device_num": 1,
    "global_rank": 0,
    "gradients_mean": False,
    "pipeline_stages": 1,
}
_settings: dict[str, Any] = dict(_DEFAULTS)


def set_auto_parallel_context(**options: Any) -> None:
    """On one device every mode computes the same, and more devices are refused."""
    if options.get("device_num", 1) != 1:
        raise NotImplementedError(
            f"Trivet runs a MindSpore program on one device, got device_num={options['device_num']}"
        )
    _settings.update(options)


def get_auto_parallel_context(attr_key: str) -> Any:
    if attr_key not in _settings:
        raise ValueError(f"the parallel context has no option {attr_key!r}")
    return _settings[attr_key]


def reset_auto_parallel_context() -> None:
    _settings.clear()
    _settings.update(_DEFAULTS)


def set_algo_parameters(**options: Any) -> None:
    """They steer the search for a way to split a model, which one device has no need of."""


__getattr__ = _lazy.importer(__name__, {})
