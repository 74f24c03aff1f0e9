"""The mode and the device."""

from __future__ import annotations

import os
from typing import Any

from ... import _C, _lazy
from ..finder import MODE_VARIABLE

GRAPH_MODE, PYNATIVE_MODE = 0, 1

_DEVICE_TYPES = {"CPU": "cpu", "GPU": "cuda", "Ascend": "npu"}

_settings: dict[str, Any] = {"mode": PYNATIVE_MODE, "device_target": "CPU", "device_id": 0}


def _select_device(settings: dict[str, Any]) -> None:
    """Every choice of a device passes here, with its `device_id` and `ascend_config`."""
    device_type = _DEVICE_TYPES[settings["device_target"]]
    index = None if device_type == "cpu" else settings["device_id"]
    _C.set_default_device(_C.resolve_device(_C.device(device_type, index)))


def set_context(**options: Any) -> None:
    if options.keys() & {"device_target", "device_id", "ascend_config"}:
        _select_device(_settings | options)
    if options.get("mode") == GRAPH_MODE:
        _C.record_from_now_on()
    elif "mode" in options and os.environ.get(MODE_VARIABLE) != "graph":
        _C.stop_recording()
    _settings.update(options)


def get_context(attr_key: str) -> Any:
    return _settings[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    set_context(device_target=device_target, device_id=device_id or 0)


__getattr__ = _lazy.importer(__name__, {})
