"""PyTorch's schedules."""

from trivet import _lazy
from trivet.optim.lr_scheduler import *  # noqa: F403

__getattr__ = _lazy.importer(__name__, {})
