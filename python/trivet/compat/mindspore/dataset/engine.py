"""The datasets under their name in MindSpore 1."""

from . import *  # noqa: F403
from . import __getattr__  # noqa: F401
