"""Which device a program means by `cuda`, by `npu` or by its accelerator."""

from __future__ import annotations

from functools import cache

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


@cache
def _kind_at_hand() -> str:
    is_gpu = not _is_redirected and not _C.device_count("npu") and _C.device_count("cuda")
    return "cuda" if is_gpu else "npu"


def resolve(device: Device = None, kind: str | None = None) -> _C.device:
    """The device that an argument means in the module `kind`, or else in `accelerator`. It may not
    exist. Under `trivet run --device D` it is D."""
    if device is None or isinstance(device, int):
        device = _C.device(kind or _kind_at_hand(), device)
    resolved = _C.resolve_device(device)
    is_expected = resolved.type == _C.resolve_device(kind or "npu").type
    if not is_expected and (kind is not None or is_host(resolved)):
        expected = {"cuda": "a cuda device", "npu": "an npu device", None: "an accelerator"}[kind]
        raise ValueError(f"Expected {expected}, but got: {device}")
    return resolved


def opened(device: Device = None, kind: str | None = None) -> _C.device:
    """As `resolve`, but raises, with the remedy, if there is no such device."""
    resolved = resolve(device, kind)
    _C.open_device(resolved)
    return resolved


def known_as() -> str:
    """A device that only stands in for an accelerator is named "cuda", which programs know best."""
    return "npu" if resolve().type == "npu" else "cuda"
