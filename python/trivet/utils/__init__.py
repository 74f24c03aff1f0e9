"""Data loading, checkpointing and other tools around a model."""

from typing import TYPE_CHECKING

from .. import _lazy

if TYPE_CHECKING:
    from . import checkpoint as checkpoint
    from . import data as data

__getattr__ = _lazy.importer(__name__, {})
