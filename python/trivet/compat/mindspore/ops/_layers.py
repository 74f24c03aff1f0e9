"""Activations, layers and losses as functions."""

from __future__ import annotations

import functools
from typing import Any

from trivet import _C
from trivet.nn import functional as _functional

from .. import _checks, _windows
from . import _support

globals().update(
    _support.borrowed(
        _C.nn,
        """affine_grid celu channel_shuffle cosine_embedding_loss cosine_similarity elu fold gelu
        glu grid_sample group_norm hardshrink hardsigmoid hardswish hardtanh hinge_embedding_loss
        huber_loss l1_loss layer_norm logsigmoid lp_pool1d lp_pool2d margin_ranking_loss
        max_unpool2d mish mse_loss multi_margin_loss pixel_shuffle pixel_unshuffle prelu relu6 selu
        silu softplus softshrink softsign tanhshrink threshold triplet_margin_loss unfold
        conv_transpose2d gaussian_nll_loss multilabel_soft_margin_loss pdist soft_margin_loss""",
    ),
    **_support.borrowed(
        _functional,
        """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
        adaptive_max_pool2d adaptive_max_pool3d dropout1d dropout2d dropout3d interpolate
        max_pool3d relu""",
    ),
)
dense, upsample = _C.nn.linear, _functional.interpolate


def fast_gelu(x: Any) -> Any:
    return x * _C.sigmoid(1.702 * x)


def leaky_relu(input: Any, alpha: float = 0.2) -> Any:
    return _C.nn.leaky_relu(input, alpha)


def softmax(input: Any, axis: Any = -1, *, dtype: Any = None) -> Any:
    (dim,) = axis if isinstance(axis, (tuple, list)) else (axis,)
    return _C.softmax(input, dim, dtype)


def log_softmax(logits: Any, axis: int = -1) -> Any:
    return _C.log_softmax(logits, axis)


def softmin(x: Any, axis: int = -1, *, dtype: Any = None) -> Any:
    return _C.nn.softmin(x, axis, dtype)


def gumbel_softmax(logits: Any, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Any:
    return _C.nn.gumbel_softmax(logits, tau, hard, dim=dim)


def dropout(input: Any, p: float = 0.5, training: bool = True, seed: int | None = None) -> Any:
    return _C.nn.dropout(input, p, training)


def bias_add(input_x: Any, bias: Any) -> Any:
    """Along the channels, which are the second dim."""
    return input_x + _C.reshape(bias, (-1, *[1] * (input_x.ndim - 2)))


def embedding(input: Any, weight: Any, *args: Any, **kwargs: Any) -> Any:
    return _C.nn.embedding(input.long(), weight, *args, **kwargs)


def batch_norm(
    input_x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    statistics = _C.detach(running_mean), _C.detach(running_var)
    return _C.nn.batch_norm(input_x, *statistics, weight, bias, training, momentum, eps)


def _convolution(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    pad_mode = _checks.one_of(pad_mode.lower(), "pad_mode", _windows.PAD_MODES)
    if isinstance(padding, (tuple, list)) and len(padding) == rank:
        padding = [side for both in padding for side in (both, both)]
    sides = _checks.wholes(padding, "padding", 2 * rank, least=0)
    if pad_mode != "pad" and any(sides):
        raise ValueError(f"padding needs pad_mode='pad', got {padding} with {pad_mode!r}")
    steps, gaps = _checks.wholes(stride, "stride", rank), _checks.wholes(dilation, "dilation", rank)
    return _windows.convolve(input, weight, bias, pad_mode, sides, steps, gaps, groups)


conv1d, conv2d, conv3d = (functools.partial(_convolution, rank) for rank in (1, 2, 3))


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    return _functional.max_pool2d(
        x, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


def _average_pool(op: _support.Function) -> _support.Function:
    def function(
        input_x: Any,
        kernel_size: Any = 1,
        stride: Any = 1,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
    ) -> Any:
        divisor = [divisor_override] if divisor_override else []
        return op(input_x, kernel_size, stride, padding, ceil_mode, count_include_pad, *divisor)

    return function


avg_pool1d, avg_pool2d = _average_pool(_C.nn.avg_pool1d), _average_pool(_C.nn.avg_pool2d)
avg_pool3d = _average_pool(_C.nn.avg_pool3d)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    target = target if target.is_floating_point() else target.long()
    return _C.nn.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


def nll_loss(
    inputs: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    target = target.long()
    loss = _C.nn.nll_loss(inputs, target, weight, ignore_index, reduction)
    if not label_smoothing:
        return loss

    def picked(scores: Any, weight: Any, reduction: str) -> Any:
        return _C.nn.nll_loss(scores.expand_as(inputs), target, weight, ignore_index, reduction)

    # Even labels lose the mean over the classes, wherever the target is not ignored.
    weighted = inputs if weight is None else inputs * weight.view(-1, *[1] * (inputs.ndim - 2))
    means = _C.mean(weighted, min(inputs.ndim - 1, 1), True)
    even = picked(means, None, "none" if reduction == "none" else "sum")
    if reduction == "mean":
        even = even / picked(_C.full_like(means, -1), weight, "sum")
    return _C.lerp(loss, even, label_smoothing)


def smooth_l1_loss(input: Any, target: Any, beta: float = 1.0, reduction: str = "none") -> Any:
    return _C.nn.smooth_l1_loss(input, target, reduction, beta)


def binary_cross_entropy(
    logits: Any, labels: Any, weight: Any = None, reduction: str = "mean"
) -> Any:
    """A probability of 0 counts as 1e-12, where PyTorch's counts as exp(-100)."""
    _checks.one_of(reduction, "reduction", ("mean", "sum", "none"))
    if logits.shape != labels.shape:
        raise ValueError(f"the labels must have the shape {logits.shape}, got {labels.shape}")
    chances = logits.to(_C.promote_types(logits.dtype, _C.float32))
    losses = -labels * _C.log(chances + 1e-12) - (1 - labels) * _C.log(1 - chances + 1e-12)
    losses = losses if weight is None else losses * weight
    if reduction != "none":
        losses = _C.mean(losses) if reduction == "mean" else _C.sum(losses)
    return losses.to(logits.dtype)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: str = "mean"
) -> Any:
    return _C.nn.binary_cross_entropy_with_logits(input, target, weight, reduction, pos_weight)


def kl_div(logits: Any, labels: Any, reduction: str = "mean") -> Any:
    if reduction == "mean":  # of every element, which PyTorch warns about
        return _C.mean(_C.nn.kl_div(logits, labels, "none"))
    return _C.nn.kl_div(logits, labels, reduction)
