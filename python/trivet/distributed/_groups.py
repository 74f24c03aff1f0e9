"""Process groups. One that has a single member needs no MPI."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from .. import _launchers

if TYPE_CHECKING:
    from ._channel import Channel
    from ._work import Work
    from ._world import World

default_pg_timeout = timedelta(minutes=30)


class Backend(str):
    """Every name means MPI."""

    GLOO, NCCL, HCCL, MPI = "gloo", "nccl", "hccl", "mpi"

    def __new__(cls, name: str) -> Any:
        if not isinstance(name, str):
            raise ValueError(f"a backend's name must be a string, got {name!r}")
        return name.lower()


_BACKENDS = (Backend.GLOO, Backend.NCCL, Backend.HCCL, Backend.MPI)


class ProcessGroup:
    def __init__(self, ranks: list[int], rank: int, backend: str, timeout: timedelta) -> None:
        self._ranks, self._rank, self._backend, self._timeout = ranks, rank, backend, timeout
        self._channel: Channel | None = None
        self._unsettled: list[Work] = []

    def rank(self) -> int:
        return self._rank

    def size(self) -> int:
        return len(self._ranks)

    def name(self) -> str:
        return self._backend

    def __deepcopy__(self, memo: Any) -> ProcessGroup:
        return self

    def __reduce__(self) -> Any:
        if self is not _default:
            raise TypeError("of the process groups, only the default one can be pickled")
        return _default_or_none, ()


_default: ProcessGroup | None = None
_groups: list[ProcessGroup] = []
_world: World | None = None


def _default_or_none() -> ProcessGroup | None:
    return _default


class _HasWorld(type):
    @property
    def WORLD(cls) -> ProcessGroup | None:
        return _default


class group(metaclass=_HasWorld):
    pass


class GroupMember(metaclass=_HasWorld):
    NON_GROUP_MEMBER = -100


def is_initialized() -> bool:
    return _default is not None


def is_backend_available(backend: str) -> bool:
    """Also for a name for each device, as in "cpu:gloo,cuda:nccl"."""
    return all(part.rpartition(":")[2] in _BACKENDS for part in Backend(backend).split(","))


def is_torchelastic_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def get_default_backend_for_device(device: Any) -> str:
    kind = str(device).partition(":")[0]
    return {"cuda": Backend.NCCL, "npu": Backend.HCCL}.get(kind, Backend.GLOO)


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    rank = _launchers.number_in("LOCAL_RANK", -1 if fallback_rank is None else fallback_rank)
    if rank < 0:
        raise RuntimeError("get_node_local_rank needs the variable LOCAL_RANK, or a fallback_rank")
    return rank


def _get_default_group() -> ProcessGroup:
    if _default is None:
        raise ValueError(
            "Default process group has not been initialized: call init_process_group first"
        )
    return _default


def is_outsider(group: Any) -> bool:
    return bool(group == GroupMember.NON_GROUP_MEMBER)


def resolve(group: ProcessGroup | None) -> ProcessGroup:
    if group is None:
        return _get_default_group()
    if group not in _groups:
        raise ValueError(
            f"expected a process group that this rank is in, and has not destroyed, got {group!r}"
        )
    return group


def mpi() -> Any:
    assert _world is not None
    return _world.mpi


def _checked_backend(backend: str) -> str:
    if not is_backend_available(backend):
        raise ValueError(f"the backend must be one of {', '.join(_BACKENDS)}, got {backend!r}")
    return Backend(backend)


def _checked_timeout(timeout: timedelta) -> timedelta:
    if not isinstance(timeout, timedelta):
        raise TypeError(f"timeout must be a datetime.timedelta, got {timeout!r}")
    return timeout


def _place(rank: int, size: int) -> tuple[int, int]:
    """From the arguments, or else `torchrun`'s variables, or else the launcher's."""
    rank = _launchers.number_in("RANK") if rank < 0 else rank
    size = _launchers.number_in("WORLD_SIZE") if size < 0 else size
    if launched := _launchers.place():
        rank, size = launched.rank if rank < 0 else rank, launched.size if size < 0 else size
    if rank <= 0 and size in (-1, 1):
        return 0, 1
    if rank < 0 or size < 0:
        missing = "rank, or the variable RANK" if rank < 0 else "world_size, or WORLD_SIZE"
        raise ValueError(f"init_process_group needs {missing}")
    if rank >= size:
        raise ValueError(f"the rank must be below the world size, got {rank} and {size}")
    return rank, size


def _new(ranks: list[int], own: int, backend: str, timeout: timedelta) -> ProcessGroup:
    made = ProcessGroup(ranks, ranks.index(own), backend, timeout)
    if _world is not None and len(ranks) > 1:
        made._channel = _world.channel.subchannel(ranks, timeout.total_seconds()).wait()
    return made


def twin_of(group: ProcessGroup) -> ProcessGroup:
    """The same ranks, for calls whose order among the group's own may differ from rank to rank.
    All members call this, and the twin lasts until it is dropped."""
    twin = _new(group._ranks, group._ranks[group.rank()], group._backend, group._timeout)
    if twin._channel:
        weakref.finalize(twin, twin._channel.close)
    return twin


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Waits for all ranks. A process that nothing has given a rank is a world of its own."""
    global _default, _world
    if _default is not None:
        raise ValueError("trying to initialize the default process group twice")
    init_method = init_method or "env://"
    if store is not None or not init_method.startswith(("env://", "tcp://", "file://")):
        got = "a store" if store is not None else repr(init_method)
        raise ValueError(f"ranks meet by env://, tcp://HOST:PORT or file://PATH, got {got}")
    backend = _checked_backend(backend or Backend.GLOO)
    timeout = _checked_timeout(timeout or default_pg_timeout)
    rank, size = _place(rank, world_size)
    if size > 1:
        from ._world import join

        _world = join(init_method, rank, size, timeout.total_seconds())
    _default = _new(list(range(size)), rank, backend, timeout)
    _groups.append(_default)


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
) -> Any:
    """Only the members wait for each other. The others get `GroupMember.NON_GROUP_MEMBER`."""
    world = _get_default_group()
    members = world._ranks if ranks is None else sorted(map(int, ranks))
    if len(set(members)) != len(members) or not set(members) <= set(world._ranks):
        raise ValueError(f"a group's ranks must be distinct and below {world.size()}, got {ranks}")
    backend = _checked_backend(backend or world._backend)
    timeout = _checked_timeout(timeout or world._timeout)
    if world.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    _groups.append(_new(members, world.rank(), backend, timeout))
    return _groups[-1]


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Any, list[Any]]:
    """Returns this rank's group, or None, and then all the groups."""
    ranks = [rank for members in ranks_per_subgroup_list for rank in members]
    if len(set(ranks)) != len(ranks):
        raise ValueError(f"a rank may be in only one subgroup, got {ranks_per_subgroup_list}")
    groups = [new_group(members, timeout, backend) for members in ranks_per_subgroup_list]
    return next((each for each in groups if not is_outsider(each)), None), groups


def new_subgroups(
    group_size: int | None = None,
    group: ProcessGroup | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Any, list[Any]]:
    """Of consecutive ranks: by default, as many as there are on a host."""
    ranks = resolve(group)._ranks
    size = _launchers.number_in("LOCAL_WORLD_SIZE", 1) if group_size is None else group_size
    if size <= 0 or len(ranks) % size:
        raise ValueError(f"group_size must divide the {len(ranks)} ranks, got {size}")
    runs = [ranks[start : start + size] for start in range(0, len(ranks), size)]
    return new_subgroups_by_enumeration(runs, timeout, backend)


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """The default group takes all others with it. Calls that are under way end first."""
    global _default
    if is_outsider(group):
        return
    group = resolve(group)
    ending = list(_groups) if group is _default else [group]
    if sys.exc_info()[0] is None:  # or else the other ranks may never make those calls
        for work in [work for each in ending for work in each._unsettled]:
            work.wait()
    for each in ending:
        _groups.remove(each)
        if each._channel:
            each._channel.close()
    if group is _default:
        _default = None


def get_rank(group: ProcessGroup | None = None) -> int:
    return -1 if is_outsider(group) else resolve(group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    return -1 if is_outsider(group) else resolve(group).size()


def get_backend(group: ProcessGroup | None = None) -> str:
    return resolve(group).name()


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    return list(resolve(group)._ranks)


def get_group_rank(group: ProcessGroup | None, global_rank: int) -> int:
    ranks = resolve(group)._ranks
    if global_rank not in ranks:
        raise ValueError(f"rank {global_rank} is not in the group of ranks {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: ProcessGroup | None, group_rank: int) -> int:
    ranks = resolve(group)._ranks
    if group_rank not in range(len(ranks)):
        raise ValueError(f"a group of {len(ranks)} has no rank {group_rank}")
    return ranks[group_rank]


def member(group: ProcessGroup, rank: int | None, group_rank: int | None) -> int:
    """The number within the group of the rank that a call names in either way."""
    if rank is None and group_rank is not None:
        rank = get_global_rank(group, group_rank)
    elif rank is None or group_rank is not None:
        raise ValueError("name the other rank either within the world or within the group")
    return get_group_rank(group, rank)
