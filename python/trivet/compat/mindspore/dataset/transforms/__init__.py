"""Transforms of any column."""

from ..... import _lazy
from .transforms import *  # noqa: F403

__getattr__ = _lazy.importer(__name__, {})
