"""The mode and the device."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any

from ... import _C, _lazy, accelerator, use_deterministic_algorithms
from ..finder import MODE_VARIABLE
from .parallel import (  # noqa: F401
    ParallelMode,
    get_auto_parallel_context,
    reset_auto_parallel_context,
    set_auto_parallel_context,
)

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2

_DEVICE_TYPES = ("CPU", "GPU", "Ascend")
_DEVICE_OPTIONS = {"device_target", "device_id", "ascend_config"}
# These steer MindSpore's compiler, memory pool and debugging aids. They are kept, to no effect.
_OTHER_OPTIONS = """
    aoe_config aoe_tune_mode auto_tune_mode check_bprop compile_cache_path debug_level
    disable_format_transform enable_auto_mixed_precision enable_compile_cache
    enable_dump enable_graph_kernel enable_profiling enable_reduce_precision enable_sparse
    env_config_path exception_dump exec_order gpu_config grad_for_scalar graph_kernel_flags
    inter_op_parallel_num jit_config jit_syntax_level max_call_depth max_device_memory
    memory_offload memory_optimize_level mempool_block_size op_timeout precompile_only
    print_file_path profiling_options pynative_synchronize reserve_class_name_in_scope
    runtime_num_threads save_dump_path save_graphs save_graphs_path support_binary
    variable_memory_max_size
"""

_settings: dict[str, Any] = dict.fromkeys(_OTHER_OPTIONS.split()) | {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "device_id": 0,
    "deterministic": None,
    "ascend_config": {},
    "jit_config": {},
}


def _device_named(target: str, index: int | None = None) -> _C.device:
    if target not in _DEVICE_TYPES:
        raise ValueError(f"the device must be one of {', '.join(_DEVICE_TYPES)}, got {target!r}")
    return _C.resolve_device(_C.device(target, index))


def _select_device(settings: dict[str, Any]) -> None:
    """Every choice of a device passes here, along with `ascend_config` and its `precision_mode`."""
    device = _device_named(settings["device_target"], settings["device_id"])
    _C.open_device(device)  # a device that is absent says so now, not at the first op
    if "precision_mode" in settings["ascend_config"]:
        _C.set_device_option(device, "precision_mode", settings["ascend_config"]["precision_mode"])
    _C.set_default_device(device)


def _select_mode(mode: int) -> None:
    if mode == GRAPH_MODE:
        _C.record_from_now_on()
    elif os.environ.get(MODE_VARIABLE) != "graph":
        _C.stop_recording()


def _check_known(name: str) -> None:
    if name not in _settings:
        raise ValueError(f"the context has no option {name!r}")


def set_context(**options: Any) -> None:
    for name in options:
        _check_known(name)
    if options.get("mode", GRAPH_MODE) not in (GRAPH_MODE, PYNATIVE_MODE):
        raise ValueError(f"mode must be GRAPH_MODE or PYNATIVE_MODE, got {options['mode']!r}")
    if options.keys() & _DEVICE_OPTIONS:
        _select_device(_settings | options)
    if "mode" in options:
        _select_mode(options["mode"])
    if "deterministic" in options:
        use_deterministic_algorithms(options["deterministic"] == "ON")
    _settings.update(options)


def get_context(attr_key: str) -> Any:
    _check_known(attr_key)
    return _settings[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    index = _settings["device_id"] if device_id is None else device_id
    set_context(device_target=device_target, device_id=index)


def get_current_device() -> SimpleNamespace:
    return SimpleNamespace(**{name: _settings[name] for name in ("device_target", "device_id")})


def set_deterministic(deterministic: bool) -> None:
    set_context(deterministic="ON" if deterministic else "OFF")


def _start_on_the_launchers_device() -> None:
    """As MindSpore starts on the accelerator that it finds."""
    if accelerator.is_available():
        device_type = accelerator._choice.resolve().type
        if device_type != "cpu":
            set_context(device_target="Ascend" if device_type == "npu" else "GPU")


_start_on_the_launchers_device()
__getattr__ = _lazy.importer(__name__, {})
