"""What programs ask of `trivet.cuda`, for the CPU."""

from .. import _C, _lazy
from ..types import Device

__getattr__ = _lazy.importer(__name__, {})


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> str:
    return "cpu"


def set_device(device: Device) -> None:
    """There is one, whatever index a rank gives it."""


def synchronize(device: Device = None) -> None:
    """Finishes the calls that graph mode has recorded."""
    _C.flush()
