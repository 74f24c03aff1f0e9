"""Tensors that one rank sends to another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._tensor import Tensor
from ._channel import Channel
from ._collectives import Group, members_only
from ._groups import ProcessGroup, get_global_rank, member, resolve
from ._work import Work, bytes_of, contents, host_buffer, on_host, plain, write_back


def _channel_to(peer: int | None, group: ProcessGroup) -> Channel:
    if group._channel is None or peer == group.rank():
        raise ValueError("a rank cannot send to itself, or receive from itself")
    return group._channel


@members_only
def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Any:
    group = resolve(group)
    peer = member(group, dst, group_dst)
    task = _channel_to(peer, group).send(contents([tensor]), bytes_of(on_host([tensor])), peer, tag)
    return Work(group, task, tuple)


@members_only
def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Any:
    """From any rank, if none is named."""
    group = resolve(group)
    peer = None if src is group_src is None else member(group, src, group_src)
    row = host_buffer(plain(tensor).numel(), tensor.dtype)
    task = _channel_to(peer, group).receive(contents([tensor]), bytes_of(row), peer, tag)
    return Work(group, task, lambda: write_back(row, [tensor]), [tensor])


@members_only
def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Returns when the other rank has received it."""
    isend(tensor, dst, group, tag, group_dst).wait()


@members_only
def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Returns the sender."""
    return get_global_rank(group, irecv(tensor, src, group, tag, group_src).source_rank())


@dataclass
class P2POp:
    op: Callable[..., Work]
    tensor: Tensor
    peer: int | None = None
    group: Group = None
    tag: int = 0
    group_peer: int | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise ValueError(f"P2POp: op must be isend or irecv, got {self.op!r}")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    return [x.op(x.tensor, x.peer, x.group, x.tag, x.group_peer) for x in p2p_op_list]
