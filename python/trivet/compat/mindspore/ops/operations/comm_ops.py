"""The primitives that all ranks of a group call together."""

from __future__ import annotations

from typing import Any

import trivet

from ...common.tensor import through_plain_tensors
from ...communication.management import _group_named, get_group_size, get_rank
from ..primitive import _primitive

__all__ = ["AllGather", "AllReduce", "Broadcast", "ReduceOp", "ReduceScatter"]


class ReduceOp:
    SUM, MAX, MIN, PROD = "sum", "max", "min", "prod"


_IN_PYTORCH = {"sum": "SUM", "max": "MAX", "min": "MIN", "prod": "PRODUCT"}


@through_plain_tensors
def _reduced(x: Any, op: str, group: str | None) -> Any:
    from trivet.distributed import nn

    if op not in _IN_PYTORCH:
        raise ValueError(f"op must be one of {', '.join(_IN_PYTORCH)}, got {op!r}")
    found = _group_named(group)
    operation = trivet.distributed.ReduceOp[_IN_PYTORCH[op]]
    return nn.all_reduce(x, operation, found) if found else x.clone()


@through_plain_tensors
def _gathered(x: Any, group: str | None) -> Any:
    from trivet.distributed import nn

    found = _group_named(group)
    return trivet.cat(nn.all_gather(x, found) if found else [x])


@through_plain_tensors
def _copied(x: Any, root: int, group: str | None) -> Any:
    from trivet.distributed import get_global_rank, nn

    found = _group_named(group)
    return nn.broadcast(x, get_global_rank(found, root), found) if found else x.clone()


@_primitive
def AllReduce(x: Any, *, op: str = ReduceOp.SUM, group: str | None = None) -> Any:
    return _reduced(x, op, group)


@_primitive
def ReduceScatter(x: Any, *, op: str = ReduceOp.SUM, group: str | None = None) -> Any:
    size = get_group_size(group)
    if x.ndim == 0 or len(x) % size:
        raise ValueError(f"ReduceScatter: {size} ranks cannot share the rows of shape {x.shape}")
    return trivet.tensor_split(_reduced(x, op, group), size)[get_rank(group)]


@_primitive
def AllGather(x: Any, *, group: str | None = None) -> Any:
    return _gathered(x, group)


@_primitive
def Broadcast(x: Any, *, root_rank: int, group: str | None = None) -> Any:
    if root_rank not in range(get_group_size(group)):
        raise ValueError(f"Broadcast: the group has no rank {root_rank}")
    return tuple(_copied(each, root_rank, group) for each in x)
