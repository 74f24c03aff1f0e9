"""Data loading, checkpointing and other tools around a model."""

from .. import _lazy

__getattr__ = _lazy.importer(__name__, {})
