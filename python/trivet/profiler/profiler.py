"""The module in which PyTorch defines these, and from which programs import them."""

from . import *  # noqa: F403
