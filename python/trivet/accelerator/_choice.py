"""Which device a program's accelerator is: the NPU, or the one that `trivet run --device` names."""

from __future__ import annotations

from .. import _C
from ..types import Device

_is_redirected = False


def redirect(name: str) -> None:
    global _is_redirected
    _C.redirect_accelerators(name)
    _is_redirected = True


def is_redirected() -> bool:
    return _is_redirected


def is_host(device: _C.device) -> bool:
    return device.type in ("cpu", "meta")


def asks_for_nothing(device: Device) -> bool:
    return device is None or (isinstance(device, int) and device < 0)


def resolve(device: Device = None) -> _C.device:
    """The device that an argument of `npu`, `cuda` or `accelerator` means. It may not exist."""
    if device is None or isinstance(device, int):
        device = _C.device("npu", device)
    resolved = _C.resolve_device(device)
    if resolved.type != _C.resolve_device("npu").type:
        raise ValueError(f"Expected an npu device, but got: {device}")
    return resolved


def opened(device: Device = None) -> _C.device:
    """As `resolve`, but raises, with the remedy, if there is no such device."""
    resolved = resolve(device)
    _C.open_device(resolved)
    return resolved
