"""Whether there is a device of each kind."""

from functools import partial
from types import SimpleNamespace

from ... import _lazy
from . import hal

cpu, gpu, ascend = (
    SimpleNamespace(
        is_available=partial(hal.is_available, target),
        device_count=partial(hal.device_count, target),
    )
    for target in ("CPU", "GPU", "Ascend")
)

__getattr__ = _lazy.importer(__name__, {})
