"""Collectives that return their results, and pass gradients back to every rank."""

from __future__ import annotations

from typing import Any

from ..._tensor import Tensor
from .._collectives import Group, ReduceOp
from .._differentiable import CopyFromRank, StackOverRanks, reduced
from .._groups import get_group_rank, resolve


def all_gather(tensor: Tensor, group: Group = None) -> tuple[Tensor, ...]:
    return tuple(StackOverRanks.apply(tensor, resolve(group)).unbind())


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Any:
    return reduced(tensor, op, resolve(group))


def broadcast(tensor: Tensor, src: int, group: Group = None) -> Any:
    return CopyFromRank.apply(tensor, get_group_rank(group, src), resolve(group))
