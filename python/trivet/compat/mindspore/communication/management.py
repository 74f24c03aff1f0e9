"""Joining the group of processes."""

import os

from .... import _lazy

# Where MindSpore's launchers and mpirun state the number of processes.
_SIZE_VARIABLES = ("RANK_SIZE", "MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE")


def init(backend_name: str | None = None) -> None:
    """Refuses a group of several, whose members would silently train apart."""
    for name in _SIZE_VARIABLES:
        if os.environ.get(name, "1") != "1":
            raise NotImplementedError(
                f"Trivet runs a MindSpore program in one process, got {name}={os.environ[name]}"
            )


def release() -> None:
    """A group of one holds nothing."""


def get_rank(group: str | None = None) -> int:
    return 0


def get_group_size(group: str | None = None) -> int:
    return 1


get_local_rank = get_rank
__getattr__ = _lazy.importer(__name__, {})
