"""Where checkpoints that hold `__version__` look for its class."""

from .version import TorchVersion, __version__

__all__ = ["TorchVersion", "__version__"]
