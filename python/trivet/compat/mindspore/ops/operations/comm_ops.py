"""The primitives that all ranks of a group call together."""

from __future__ import annotations

from typing import Any

import trivet

from ...common.tensor import through_plain_tensors
from ...communication.management import _group_named, get_group_size, get_rank
from ..primitive import _primitive

__all__ = ["AllGather", "AllReduce", "Broadcast", "ReduceOp"]


class ReduceOp:
    SUM, MAX, MIN, PROD = "sum", "max", "min", "prod"


@through_plain_tensors
def _sum(x: Any, name: str, group: str | None) -> Any:
    """Each primitive is such a sum, and so has its gradient."""
    from trivet.distributed._replicas import SumOverRanks

    found = _group_named(group)
    return SumOverRanks.apply(x, name, found) if found else x.clone()


def _if_from(rank: int, x: Any, group: str | None) -> Any:
    is_own = trivet.full_like(x, rank == get_rank(group), dtype=trivet.bool)
    return trivet.where(is_own, x, trivet.zeros_like(x))


def _stacked(x: Any, name: str, group: str | None) -> Any:
    places = [_if_from(rank, x, group) for rank in range(get_group_size(group))]
    return _sum(trivet.stack(places), name, group)


@_primitive
def AllReduce(x: Any, *, op: str = ReduceOp.SUM, group: str | None = None) -> Any:
    if op == ReduceOp.SUM:
        return _sum(x, "AllReduce", group)
    folds = {ReduceOp.MAX: trivet.amax, ReduceOp.MIN: trivet.amin, ReduceOp.PROD: trivet.prod}
    if op not in folds:
        raise ValueError(f"AllReduce: op must be sum, max, min or prod, got {op!r}")
    fold: Any = folds[op]
    return fold(_stacked(x, f"AllReduce ({op})", group), 0).to(x.dtype)


@_primitive
def AllGather(x: Any, *, group: str | None = None) -> Any:
    return trivet.cat(trivet.unbind(_stacked(x, "AllGather", group)))


@_primitive
def Broadcast(x: Any, *, root_rank: int, group: str | None = None) -> Any:
    if root_rank not in range(get_group_size(group)):
        raise ValueError(f"Broadcast: the group has no rank {root_rank}")
    name = f"Broadcast from rank {root_rank}"
    return tuple(_sum(_if_from(root_rank, each, group), name, group) for each in x)
