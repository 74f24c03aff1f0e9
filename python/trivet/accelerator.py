"""The accelerator that a program sees: none, or under `trivet run --device D`, D named "cuda"."""

import trivet

from .types import Device

_target: trivet.device | None = None


def _redirect(name: str) -> None:
    global _target
    _target = trivet.device(name)
    trivet._C.redirect_accelerators(_target)


def _require() -> trivet.device:
    if _target is None:
        raise RuntimeError(
            "no accelerator is available; `trivet run --device cpu` runs a program that is "
            "written for one on the CPU"
        )
    return _target


def is_available() -> bool:
    return _target is not None


def device_count() -> int:
    return int(is_available())


def current_accelerator(check_available: bool = False) -> trivet.device | None:
    return trivet.device("cuda") if is_available() else None


def current_device_index() -> int:
    _require()
    return 0


def set_device_index(device: Device, /) -> None:
    """Every index means the one device. A negative one asks for nothing."""
    if not (isinstance(device, int) and device < 0):
        _require()


def synchronize(device: Device = None, /) -> None:
    """Finishes the calls that graph mode has recorded; all others are done when they return."""
    _require()
    trivet._C.flush()
