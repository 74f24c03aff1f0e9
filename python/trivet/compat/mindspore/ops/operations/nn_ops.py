"""The primitives behind layers and losses."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ... import _checks, _windows
from .. import _indexing, _layers, _support
from ..primitive import _primitive


def _check_channels_first(data_format: str) -> None:
    if data_format != "NCHW":
        raise NotImplementedError(f"Trivet lacks the data_format {data_format!r}; use 'NCHW'")


def _spatial(sizes: Any, name: str) -> tuple[int, ...]:
    """One size, two, or one for each dim of the input."""
    return _checks.wholes(sizes if isinstance(sizes, int) else sizes[-2:], name, 2)


@_primitive
def GeLU(x: Any) -> Any:
    return _C.nn.gelu(x, "tanh")


Gelu = GeLU


@_primitive
def Elu(x: Any, *, alpha: float = 1.0) -> Any:
    return _C.nn.elu(x, alpha)


@_primitive
def Softmax(x: Any, *, axis: Any = -1) -> Any:
    return _layers.softmax(x, axis)


@_primitive
def LogSoftmax(x: Any, *, axis: int = -1) -> Any:
    return _C.log_softmax(x, axis)


@_primitive
def Dropout(x: Any, *, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> Any:
    """The result, and the mask of what was kept."""
    factors = _C.nn.dropout(_C.ones_like(x), 1 - keep_prob, True)
    return x * factors, factors != 0


@_primitive
def BiasAdd(x: Any, bias: Any, *, data_format: str = "NCHW") -> Any:
    return x + bias if data_format == "NHWC" else _layers.bias_add(x, bias)


@_primitive
def Conv2D(
    x: Any,
    weight: Any,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Any:
    _check_channels_first(data_format)
    steps, gaps = _spatial(stride, "stride"), _spatial(dilation, "dilation")
    return _layers.conv2d(x, weight, None, steps, pad_mode, pad, gaps, group)


def _pooling(name: str, kind: str) -> Any:
    def pool(
        x: Any,
        *,
        kernel_size: Any = 1,
        strides: Any = 1,
        pad_mode: str = "valid",
        data_format: str = "NCHW",
    ) -> Any:
        _check_channels_first(data_format)
        pad_mode = _checks.one_of(pad_mode.lower(), "pad_mode", ("same", "valid"))
        kernel, steps = _spatial(kernel_size, "kernel_size"), _spatial(strides, "strides")
        return _windows.pool(kind, x, kernel, steps, pad_mode)

    pool.__name__ = name
    return _primitive(pool)


MaxPool, AvgPool = _pooling("MaxPool", "max"), _pooling("AvgPool", "avg")


@_primitive
def AdaptiveAvgPool2D(x: Any, *, output_size: Any) -> Any:
    return trivet.nn.functional.adaptive_avg_pool2d(x, output_size)


@_primitive
def BatchNorm(
    x: Any,
    scale: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: str = "NCHW",
) -> Any:
    """The outputs after the first are scratch space in MindSpore; here they are the inputs."""
    _check_channels_first(data_format)
    result = _layers.batch_norm(x, mean, variance, scale, bias, is_training, momentum, epsilon)
    return result, scale, bias, mean, variance


@_primitive
def LayerNorm(
    x: Any,
    gamma: Any,
    beta: Any,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> Any:
    """The result, the mean and the variance."""
    dims = list(range(x.ndim)[begin_norm_axis:])
    variance, mean = _C.var_mean(x, dims, correction=0, keepdim=True)
    result = _C.layer_norm(x, x.shape[begin_norm_axis:], eps=epsilon) * gamma + beta
    return result, mean, variance


@_primitive
def L2Normalize(x: Any, *, axis: Any = 0, epsilon: float = 1e-4) -> Any:
    return x * _C.rsqrt(_C.sum(_C.square(x), axis, True).clamp(min=epsilon))


def _source_places(x: Any, dim: int, count: int, align_corners: bool) -> Any:
    """Where each of `count` outputs lies among the inputs, counted from the first pixel."""
    size = x.shape[dim]
    scale = (size - 1) / max(count - 1, 1) if align_corners else size / count
    return _C.arange(count, dtype=_C.float32, device=x.device) * scale


@_primitive
def ResizeNearestNeighbor(
    x: Any, *, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    if not align_corners:
        return _C.nn.interpolate(x, size, mode="nearest-exact" if half_pixel_centers else "nearest")
    for dim, count in zip((2, 3), size, strict=True):
        x = _C.index_select(x, dim, (_source_places(x, dim, count, True) + 0.5).long())
    return x


@_primitive
def ResizeBilinearV2(
    x: Any, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    size = _support.numbers(size)
    if align_corners or half_pixel_centers:
        return _C.nn.interpolate(x, size, mode="bilinear", align_corners=align_corners)
    for dim, count in zip((2, 3), size, strict=True):
        places = _source_places(x, dim, count, False)
        before = places.long()
        after = (before + 1).clamp(max=x.shape[dim] - 1)
        weights = places.frac().to(x.dtype).reshape(-1, *[1] * (3 - dim))
        x = _C.lerp(_C.index_select(x, dim, before), _C.index_select(x, dim, after), weights)
    return x


@_primitive
def L2Loss(x: Any) -> Any:
    return _C.sum(_C.square(x)) / 2


@_primitive
def SoftmaxCrossEntropyWithLogits(logits: Any, labels: Any) -> Any:
    """Each row's loss, and its gradient."""
    return _C.nn.cross_entropy(logits, labels, reduction="none"), _C.softmax(logits, 1) - labels


@_primitive
def SparseSoftmaxCrossEntropyWithLogits(logits: Any, labels: Any) -> Any:
    return _layers.cross_entropy(logits, labels)


@_primitive
def SigmoidCrossEntropyWithLogits(logits: Any, label: Any) -> Any:
    return _layers.binary_cross_entropy_with_logits(logits, label, reduction="none")


@_primitive
def BinaryCrossEntropy(
    logits: Any, labels: Any, weight: Any = None, *, reduction: str = "mean"
) -> Any:
    return _layers.binary_cross_entropy(logits, labels, weight, reduction)


@_primitive
def SmoothL1Loss(logits: Any, labels: Any, *, beta: float = 1.0, reduction: str = "none") -> Any:
    return _layers.smooth_l1_loss(logits, labels, beta, reduction)


@_primitive
def BCEWithLogitsLoss(
    logits: Any, labels: Any, weight: Any = None, pos_weight: Any = None, *, reduction: str = "mean"
) -> Any:
    return _layers.binary_cross_entropy_with_logits(logits, labels, weight, pos_weight, reduction)


@_primitive
def KLDivLoss(logits: Any, labels: Any, *, reduction: str = "mean") -> Any:
    return _layers.kl_div(logits, labels, reduction)


@_primitive
def NLLLoss(
    logits: Any, labels: Any, weight: Any, *, reduction: str = "mean", ignore_index: int = -100
) -> Any:
    """The loss, and the sum of the labels' weights."""
    settings = labels, weight, ignore_index
    total_weight = _layers.nll_loss(_C.full_like(logits, -1), *settings, "sum")
    return _layers.nll_loss(logits, *settings, reduction), total_weight


@_primitive
def ApplyGradientDescent(var: Any, alpha: Any, delta: Any) -> Any:
    return _indexing.assign_sub(var, delta * alpha)


@_primitive
def ApplyMomentum(
    variable: Any,
    accumulation: Any,
    learning_rate: Any,
    gradient: Any,
    momentum: Any,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
) -> Any:
    _indexing.assign(accumulation, accumulation * momentum + gradient)
    direction = gradient + accumulation * momentum if use_nesterov else accumulation
    return _indexing.assign_sub(variable, direction * learning_rate)
