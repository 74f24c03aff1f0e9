"""MindSpore's functions and primitives."""

# ruff: noqa: F403

from .... import _lazy
from ._gradients import *
from .composite import *

__getattr__ = _lazy.importer(__name__, {})
