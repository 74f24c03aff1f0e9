"""The layers and losses as functions.

Most are ops, exported as they are. Those defined here add what Python alone can say: `inplace`,
results of two types, old arguments.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import trivet
from trivet import Tensor
from trivet._C import nn as ops
from trivet._kernel_spellings import conv_tbc as conv_tbc
from trivet._kernel_spellings import native_channel_shuffle as native_channel_shuffle
from trivet.overrides import handle_torch_function as handle_torch_function
from trivet.overrides import has_torch_function as has_torch_function
from trivet.overrides import has_torch_function_unary as has_torch_function_unary
from trivet.overrides import has_torch_function_variadic as has_torch_function_variadic

from ._reduction import chosen_reduction
from .common_types import OptionalSizes, Ratios, Sizes

if TYPE_CHECKING:
    __getattr__: Callable[[str], Any]
else:
    from trivet._C.nn import *  # noqa: F403

# Activations and dropout


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.relu_ if inplace else ops.relu)(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.relu6_ if inplace else ops.relu6)(input)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.selu_ if inplace else ops.selu)(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.silu_ if inplace else ops.silu)(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.mish_ if inplace else ops.mish)(input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.hardsigmoid_ if inplace else ops.hardsigmoid)(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return (ops.hardswish_ if inplace else ops.hardswish)(input)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return (ops.elu_ if inplace else ops.elu)(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return (ops.celu_ if inplace else ops.celu)(input, alpha)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return (ops.leaky_relu_ if inplace else ops.leaky_relu)(input, negative_slope)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    return (ops.rrelu_ if inplace else ops.rrelu)(input, lower, upper, training)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    return (ops.hardtanh_ if inplace else ops.hardtanh)(input, min_val, max_val)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    return (ops.threshold_ if inplace else ops.threshold)(input, threshold, value)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return (ops.dropout_ if inplace else ops.dropout)(input, p, training)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return (ops.dropout1d_ if inplace else ops.dropout1d)(input, p, training)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return (ops.dropout2d_ if inplace else ops.dropout2d)(input, p, training)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return (ops.dropout3d_ if inplace else ops.dropout3d)(input, p, training)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return (ops.alpha_dropout_ if inplace else ops.alpha_dropout)(input, p, training)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return (ops.feature_alpha_dropout_ if inplace else ops.feature_alpha_dropout)(
        input, p, training
    )


def sigmoid(input: Tensor) -> Tensor:
    return input.sigmoid()


def tanh(input: Tensor) -> Tensor:
    return input.tanh()


def _guess_softmax_dim(input: Tensor, stacklevel: int) -> int:
    warnings.warn("a softmax without a dim is deprecated: pass dim", stacklevel=stacklevel)
    return 0 if input.dim() in (0, 1, 3) else 1


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    return ops.softmax(input, _guess_softmax_dim(input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    return ops.log_softmax(
        input, _guess_softmax_dim(input, _stacklevel) if dim is None else dim, dtype
    )


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    return ops.softmin(input, _guess_softmax_dim(input, _stacklevel) if dim is None else dim, dtype)


def normalize(
    input: Tensor, p: float = 2.0, dim: Sizes = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    result = ops.normalize(input, p, dim, eps)
    return result if out is None else out.resize_(result.shape).copy_(result)


# Pooling and resizing


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    pool = ops.max_pool1d_with_indices if return_indices else ops.max_pool1d
    return pool(input, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    pool = ops.max_pool2d_with_indices if return_indices else ops.max_pool2d
    return pool(input, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    pool = ops.max_pool3d_with_indices if return_indices else ops.max_pool3d
    return pool(input, kernel_size, stride, padding, dilation, ceil_mode)


def _filled(sizes: OptionalSizes, input: Tensor) -> Any:
    """Replaces each None by the input's own size."""
    if not isinstance(sizes, (tuple, list)) or len(sizes) < 2:
        return sizes
    if len(sizes) >= input.dim():
        raise ValueError(
            f"adaptive pooling to {list(sizes)} needs a dim of channels too, "
            f"got sizes {list(input.shape)}"
        )
    own_sizes = input.shape[-len(sizes) :]
    return [own if size is None else size for size, own in zip(sizes, own_sizes, strict=True)]


def adaptive_max_pool1d(
    input: Tensor, output_size: OptionalSizes, return_indices: bool = False
) -> Any:
    pool = ops.adaptive_max_pool1d_with_indices if return_indices else ops.adaptive_max_pool1d
    return pool(input, _filled(output_size, input))


def adaptive_max_pool2d(
    input: Tensor, output_size: OptionalSizes, return_indices: bool = False
) -> Any:
    pool = ops.adaptive_max_pool2d_with_indices if return_indices else ops.adaptive_max_pool2d
    return pool(input, _filled(output_size, input))


def adaptive_max_pool3d(
    input: Tensor, output_size: OptionalSizes, return_indices: bool = False
) -> Any:
    pool = ops.adaptive_max_pool3d_with_indices if return_indices else ops.adaptive_max_pool3d
    return pool(input, _filled(output_size, input))


def adaptive_avg_pool1d(input: Tensor, output_size: OptionalSizes) -> Tensor:
    return ops.adaptive_avg_pool1d(input, _filled(output_size, input))


def adaptive_avg_pool2d(input: Tensor, output_size: OptionalSizes) -> Tensor:
    return ops.adaptive_avg_pool2d(input, _filled(output_size, input))


def adaptive_avg_pool3d(input: Tensor, output_size: OptionalSizes) -> Tensor:
    return ops.adaptive_avg_pool3d(input, _filled(output_size, input))


def _fractional_max_pool(
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None,
    output_ratio: Ratios | None,
    samples: Tensor | None,
) -> tuple[Tensor, Tensor]:
    def for_each_dim(value: Any) -> Any:
        values = list(value) if isinstance(value, Sequence) else [value]
        return values * dims if len(values) == 1 else values

    if output_size is None:
        if output_ratio is None or len(ratios := for_each_dim(output_ratio)) != dims:
            raise ValueError(
                f"fractional_max_pool{dims}d: give output_size, or {dims} output ratios"
            )
        output_size = [int(a * b) for a, b in zip(input.shape[-dims:], ratios, strict=False)]
    is_single = input.dim() == dims + 1
    images = input.unsqueeze(0) if is_single else input
    if samples is None:
        samples = trivet.rand(*images.shape[:2], dims, dtype=input.dtype, device=input.device)
    values, indices = trivet._C.internal.fractional_max_pool(
        images, for_each_dim(kernel_size), for_each_dim(output_size), samples
    )
    return (values[0], indices[0]) if is_single else (values, indices)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    both = _fractional_max_pool(2, input, kernel_size, output_size, output_ratio, _random_samples)
    return both if return_indices else both[0]


def fractional_max_pool2d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    return _fractional_max_pool(2, input, kernel_size, output_size, output_ratio, _random_samples)


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    both = _fractional_max_pool(3, input, kernel_size, output_size, output_ratio, _random_samples)
    return both if return_indices else both[0]


def fractional_max_pool3d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    return _fractional_max_pool(3, input, kernel_size, output_size, output_ratio, _random_samples)


def _for_each_spatial_dim(value: Any, input: Tensor) -> Any:
    return value if value is None or isinstance(value, Sequence) else [value] * (input.dim() - 2)


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Ratios | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes the dims after the batch and the channels, to `size` or by `scale_factor`."""
    sizes, factors = _for_each_spatial_dim(size, input), _for_each_spatial_dim(scale_factor, input)
    return ops.interpolate(
        input, sizes, factors, mode, align_corners, recompute_scale_factor, antialias
    )


def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Ratios | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    warnings.warn("upsample is deprecated: call interpolate", stacklevel=2)
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: Sizes | None = None, scale_factor: Ratios | None = None
) -> Tensor:
    return upsample(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Sizes | None = None, scale_factor: Ratios | None = None
) -> Tensor:
    return upsample(input, size, scale_factor, "bilinear", align_corners=True)


# Losses


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """`cross_entropy` of a linear layer. `options` saves memory in PyTorch, and is ignored."""
    if not (
        input.dim() == 2 <= linear_weight.dim() or (input.dim(), linear_weight.dim()) == (1, 2)
    ):
        raise RuntimeError(
            "linear_cross_entropy: expected a batch of rows and a weight of 2 or more dims, "
            "or one row and a matrix, "
            f"got sizes {list(input.shape)} and {list(linear_weight.shape)}"
        )
    bias = None if linear_bias is None else linear_bias.flatten()
    scores = ops.linear(input, linear_weight.flatten(0, -2), bias)
    scores = scores.unflatten(-1, linear_weight.shape[:-1])
    ignored = -100 if ignore_index is None else ignore_index
    return ops.cross_entropy(scores, target, weight, ignored, reduction, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.mse_loss(input, target, reduction, weight)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.l1_loss(input, target, reduction, weight)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.smooth_l1_loss(input, target, reduction, beta)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.binary_cross_entropy_with_logits(input, target, weight, reduction, pos_weight)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.kl_div(input, target, reduction, log_target)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.poisson_nll_loss(input, target, log_input, full, eps, reduction)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.soft_margin_loss(input, target, reduction)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.multilabel_soft_margin_loss(input, target, weight, reduction)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.multi_margin_loss(input, target, p, margin, weight, reduction)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.multilabel_margin_loss(input, target, reduction)


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.hinge_embedding_loss(input, target, margin, reduction)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.margin_ranking_loss(input1, input2, target, margin, reduction)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.cosine_embedding_loss(input1, input2, target, margin, reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    return ops.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, reduction)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    if distance_function is None:
        return ops.triplet_margin_loss(
            anchor, positive, negative, margin, swap=swap, reduction=reduction
        )
    if margin <= 0:
        raise ValueError(
            f"triplet_margin_with_distance_loss: margin must be positive, got {margin}"
        )
    near, far = distance_function(anchor, positive), distance_function(anchor, negative)
    if swap:
        far = far.minimum(distance_function(positive, negative))
    near, far = trivet.broadcast_tensors(near, far)
    return ops.margin_ranking_loss(far, near, trivet.ones_like(near), margin, reduction)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    lengths = (trivet.as_tensor(x).view(-1) for x in (input_lengths, target_lengths))
    steps, counts = (trivet._C.read_for_op("ctc_loss", Tensor.tolist, x) for x in lengths)
    return ops.ctc_loss(log_probs, targets, steps, counts, blank, reduction, zero_infinity)
