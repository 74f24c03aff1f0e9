"""PyTorch's schedules."""

from typing import Any

from trivet import _lazy
from trivet.optim import lr_scheduler as _original
from trivet.optim.lr_scheduler import *  # noqa: F403


class CyclicLR(_original.CyclicLR):  # type: ignore[no-redef]
    """Unlike PyTorch's, it leaves the momentum alone."""

    def __init__(self, *args: Any, cycle_momentum: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, cycle_momentum=cycle_momentum)  # type: ignore[misc]


__getattr__ = _lazy.importer(__name__, {})
