"""The processes of a job, and groups of them."""

# ruff: noqa: F401

from .... import _lazy
from .management import (
    HCCL_WORLD_COMM_GROUP,
    MCCL_WORLD_COMM_GROUP,
    NCCL_WORLD_COMM_GROUP,
    GlobalComm,
    create_group,
    destroy_group,
    get_group_size,
    get_local_rank,
    get_rank,
    init,
    release,
)

__getattr__ = _lazy.importer(__name__, {})
