"""MindSpore's functions and primitives."""

# ruff: noqa: F403

from .... import _lazy
from ._arrays import *
from ._creation import *
from ._gradients import *
from ._indexing import *
from ._layers import *
from ._math import *
from ._reductions import *
from .composite import *
from .operations import *

__getattr__ = _lazy.importer(__name__, {})
