"""The older home of the functions."""

from . import *  # noqa: F403
from . import __getattr__  # noqa: F401
