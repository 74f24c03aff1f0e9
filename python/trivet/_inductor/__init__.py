"""The settings of PyTorch's code generator, which programs set as a matter of course."""

from . import config

__all__ = ["config"]
