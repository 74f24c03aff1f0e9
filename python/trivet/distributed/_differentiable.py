"""Collectives on the tape. Every rank's loss depends on a result, so its gradient is summed."""

from __future__ import annotations

from typing import Any

from .. import _C
from .._tensor import Tensor
from ..autograd import Function
from ._collectives import (
    ReduceOp,
    all_gather_into_tensor,
    broadcast_together,
    reducible,
    start_sum,
)
from ._groups import ProcessGroup
from ._work import contents


class SumOverRanks(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, name: str, group: ProcessGroup) -> Tensor:
        ctx.name, ctx.group = name, group
        row = reducible([tensor])
        start_sum(row, f"{name} of {contents([tensor])}", group).wait()
        return _C.empty_like(tensor).copy_(row.view(tensor.shape))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        return SumOverRanks.apply(gradient, f"the gradient of {ctx.name}", ctx.group), None, None


class StackOverRanks(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: ProcessGroup) -> Tensor:
        ctx.group = group
        stack = tensor.new_empty((group.size(), *tensor.shape))
        all_gather_into_tensor(stack, tensor, group)
        return stack

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        total = SumOverRanks.apply(gradient, "the gradient of all_gather", ctx.group)
        return total[ctx.group.rank()], None


class CopyFromRank(Function):
    """`root` counts within the group."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, root: int, group: ProcessGroup) -> Tensor:
        ctx.root, ctx.group = root, group
        broadcast_together("broadcast", [copy := tensor.clone()], root, group)
        return copy

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        total = SumOverRanks.apply(gradient, "the gradient of broadcast", ctx.group)
        return total if ctx.group.rank() == ctx.root else _C.zeros_like(total), None, None


def reduced(tensor: Tensor, op: ReduceOp, group: ProcessGroup) -> Any:
    if op in (ReduceOp.SUM, ReduceOp.AVG):
        total = SumOverRanks.apply(tensor, f"all_reduce ({op.name})", group)
        return total if op is ReduceOp.SUM else total / group.size()
    folds: dict[ReduceOp, Any] = {
        ReduceOp.PRODUCT: _C.prod,
        ReduceOp.MIN: _C.amin,
        ReduceOp.MAX: _C.amax,
    }
    if op not in folds:
        raise ValueError(f"all_reduce: {op} has no gradient")
    return folds[op](StackOverRanks.apply(tensor, group), 0).to(tensor.dtype)
