"""Python objects between ranks. They are pickled, so ranks must trust each other."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

from .. import _C, _creation
from .._tensor import Tensor
from ._collectives import Group, all_gather, all_to_all, broadcast_together, members_only
from ._groups import ProcessGroup, member, resolve
from ._messages import recv, send
from ._work import array_of, host_buffer


def _packed(value: Any) -> Tensor:
    return _creation.frombuffer(bytearray(pickle.dumps(value)), dtype=_C.uint8)


def _unpacked(data: Tensor) -> Any:
    return pickle.loads(array_of(data))


def _size_of(data: Tensor) -> Tensor:
    return _C.tensor([data.numel()], device="cpu")


def _room_for(size: Tensor) -> Tensor:
    return host_buffer(int(array_of(size)[0]), _C.uint8)


def _check_length(name: str, values: Any, length: int) -> None:
    if values is None or len(values) != length:
        got = None if values is None else len(values)
        raise ValueError(f"{name}: expected a list of length {length}, got {got}")


def _exchanged(outgoing: dict[int, Any], group: ProcessGroup) -> dict[int, Any]:
    """Sends some ranks a value each, and returns the values that have come."""
    nothing, ranks = host_buffer(0, _C.uint8), range(group.size())
    data = [_packed(outgoing[rank]) if rank in outgoing else nothing for rank in ranks]
    sizes = [host_buffer(1, _C.int64) for _ in ranks]
    all_to_all(sizes, list(map(_size_of, data)), group)
    incoming = list(map(_room_for, sizes))
    all_to_all(incoming, data, group)
    return {rank: _unpacked(each) for rank, each in enumerate(incoming) if each.numel()}


@members_only
def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    group = resolve(group)
    _check_length("all_gather_object", object_list, group.size())
    data, sizes = _packed(obj), [host_buffer(1, _C.int64) for _ in object_list]
    all_gather(sizes, _size_of(data), group)
    incoming = list(map(_room_for, sizes))
    all_gather(incoming, data, group)
    object_list[:] = map(_unpacked, incoming)


@members_only
def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    group = resolve(group)
    root = member(group, 0 if src is group_src is None else src, group_src)
    name = f"broadcast_object_list (length {len(object_list)})"
    data = _packed(list(object_list) if group.rank() == root else None)
    broadcast_together(name, [size := _size_of(data)], root, group)
    if group.rank() != root:
        data = _room_for(size)
    broadcast_together(name, [data], root, group)
    if group.rank() != root:
        object_list[:] = _unpacked(data)


@members_only
def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    group = resolve(group)
    root = member(group, 0 if dst is group_dst is None else dst, group_dst)
    if group.rank() == root:
        _check_length("gather_object", object_gather_list, group.size())
    for rank, value in _exchanged({root: obj}, group).items():
        if object_gather_list is not None:
            object_gather_list[rank] = value


@members_only
def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    group = resolve(group)
    root = member(group, 0 if src is group_src is None else src, group_src)
    outgoing: dict[int, Any] = {}
    if group.rank() == root:
        _check_length("scatter_object_list", scatter_object_input_list, group.size())
        outgoing = dict(enumerate(scatter_object_input_list or ()))
    incoming = _exchanged(outgoing, group)
    if list(incoming) != [root]:
        raise ValueError("scatter_object_list: the ranks name different sources")
    scatter_object_output_list[0] = incoming[root]


@members_only
def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    data = _packed(list(object_list))
    send(_size_of(data), dst, group, group_dst=group_dst)
    send(data, dst, group, group_dst=group_dst)


@members_only
def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int:
    sender = recv(size := host_buffer(1, _C.int64), src, group, group_src=group_src)
    recv(data := _room_for(size), sender, group)
    values = _unpacked(data)
    _check_length("recv_object_list", object_list, len(values))
    object_list[:] = values
    return sender
