"""Batch norm over the batches of all ranks."""

from __future__ import annotations

from .. import _C
from .._tensor import Tensor
from ..autograd.grad_mode import no_grad
from . import _groups
from ._differentiable import SumOverRanks
from ._groups import ProcessGroup


def shared_group(group: ProcessGroup | None) -> ProcessGroup | None:
    """None if there is nobody to synchronize with."""
    if not _groups.is_initialized() or _groups.get_world_size(group) <= 1:
        return None
    return _groups.resolve(group)


def _moments(x: Tensor, group: ProcessGroup) -> tuple[Tensor, Tensor, Tensor]:
    """Of each channel, on the host. In float64, the sums of squares do not cancel."""
    dims = [0, *range(2, x.ndim)]
    count = x.numel() // x.shape[1]
    local = _C.stack(_C.var_mean(x, dims, correction=0) if count else [x.sum(dims)] * 2)
    variance, mean = local.cpu().double().unbind()
    sums = count * _C.stack([_C.ones_like(mean), mean, variance + mean * mean])
    counts, totals, squares = SumOverRanks.apply(sums, "SyncBatchNorm", group).unbind()
    counts = counts.detach()
    mean = totals / counts
    return counts, mean, (squares / counts - mean * mean).clamp(min=0)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    group: ProcessGroup,
) -> Tensor:
    """The ranks' batches may differ in size, and some may be empty."""
    if input.ndim < 2:
        raise ValueError(f"SyncBatchNorm: the input must have 2 or more dims, got {input.ndim}")
    x = input.to(_C.promote_types(input.dtype, _C.float32))
    counts, mean, variance = _moments(x, group)
    unbiased = variance * counts / (counts - 1).clamp(min=1)
    with no_grad():
        for running, latest in ((running_mean, mean), (running_var, unbiased)):
            if running is not None:
                running.lerp_(latest.to(running.dtype).to(running.device), momentum)

    def by_channel(values: Tensor) -> Tensor:
        return values.to(x.dtype).to(x.device).view(-1, *[1] * (x.ndim - 2))

    scale = by_channel((variance + eps).rsqrt())
    result = (x - by_channel(mean)) * (scale if weight is None else scale * by_channel(weight))
    return (result if bias is None else result + by_channel(bias)).to(input.dtype)
