"""The group of processes, which has one member."""

from .... import _lazy
from .management import get_group_size, get_local_rank, get_rank, init, release

__all__ = ["get_group_size", "get_local_rank", "get_rank", "init", "release"]
__getattr__ = _lazy.importer(__name__, {})
