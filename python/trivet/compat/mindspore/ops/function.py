"""Where MindSpore defines the functions, and some programs import them from."""

from . import *  # noqa: F403
from . import __getattr__  # noqa: F401
