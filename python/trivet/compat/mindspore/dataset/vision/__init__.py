"""Transforms of images, which are arrays of height, width and channels."""

# ruff: noqa: F401, F403

from ..... import _lazy
from .transforms import *
from .utils import Border, Inter

__getattr__ = _lazy.importer(__name__, {})
