"""Joining the job. MindSpore knows a group by its name."""

from __future__ import annotations

import random
from typing import Any

import trivet

from .... import _launchers, _lazy

HCCL_WORLD_COMM_GROUP = "hccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
_WORLDS = (None, HCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP)

_groups: dict[str, Any] = {}


class GlobalComm:
    WORLD_COMM_GROUP = HCCL_WORLD_COMM_GROUP
    INITED = False


def _size_of_the_job() -> int:
    """As any launcher states it, MindSpore's included."""
    if GlobalComm.INITED:
        return get_group_size()
    sizes = [_launchers.number_in(name) for name in ("WORLD_SIZE", "RANK_SIZE", "MS_WORKER_NUM")]
    launched = _launchers.place()
    return next((size for size in sizes if size > 0), launched.size if launched else 1)


def init(backend_name: str | None = None) -> None:
    """Every backend means MPI."""
    from ..dataset import _chance

    if backend_name not in (None, "hccl", "nccl", "mccl"):
        raise ValueError(f"backend_name must be hccl, nccl or mccl, got {backend_name!r}")
    if not trivet.distributed.is_initialized():
        rank = _launchers.number_in("RANK", _launchers.number_in("RANK_ID"))
        trivet.distributed.init_process_group("mpi", rank=rank, world_size=_size_of_the_job())
    GlobalComm.INITED = True
    if get_group_size() > 1:
        keys = [random.SystemRandom().getrandbits(32)]
        trivet.distributed.broadcast_object_list(keys)
        _chance.key_of_the_job = keys[0]


def release() -> None:
    if GlobalComm.INITED:
        trivet.distributed.destroy_process_group()
    GlobalComm.INITED = False
    _groups.clear()


def _group_named(name: str | None) -> Any:
    """None if this process is alone, as it is before `init`."""
    if name not in _WORLDS and name not in _groups:
        raise ValueError(f"there is no group {name!r}; create_group makes one")
    if not GlobalComm.INITED:
        return None
    group: Any = _groups.get(name or "", trivet.distributed.group.WORLD)
    return group if group.size() > 1 else None


def create_group(group: str, rank_ids: list[int]) -> None:
    if group in _WORLDS or group in _groups:
        raise ValueError(f"there is a group {group!r} already")
    if get_rank() not in rank_ids:
        raise ValueError(f"create_group: this rank, {get_rank()}, is not among {rank_ids}")
    _groups[group] = trivet.distributed.new_group(rank_ids)


def destroy_group(group: str) -> None:
    if group not in _groups:
        raise ValueError(f"create_group has made no group {group!r}")
    trivet.distributed.destroy_process_group(_groups.pop(group))


def get_rank(group: str | None = None) -> int:
    return found.rank() if (found := _group_named(group)) else 0


def get_group_size(group: str | None = None) -> int:
    return found.size() if (found := _group_named(group)) else 1


def get_local_rank(group: str | None = None) -> int:
    """Among the ranks of this host."""
    if group not in _WORLDS:
        raise NotImplementedError("get_local_rank: Trivet knows it only within the whole job")
    return _launchers.number_in("LOCAL_RANK", get_rank())


__getattr__ = _lazy.importer(__name__, {})
