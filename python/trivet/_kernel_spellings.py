"""The spellings under which `torch` offers its kernels: other orders of arguments, numbers for
names, and results that only a gradient needs. Each calls the op that `nn.functional` calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import _C
from ._norm import norm
from ._python_ops import python_op
from ._tensor import Tensor

_ops = _C.nn
_Optional = Tensor | None


def _named(what: str, number: int, *names: str) -> str:
    if number not in range(len(names)):
        raise RuntimeError(f"{what} must be from 0 to {len(names) - 1}, got {number}")
    return names[number]


def _reduction(number: int) -> str:
    return _named("reduction", number, "none", "mean", "sum")


def _copying(name: str) -> Callable[..., Any]:
    """The form of a view op whose results have memory of their own."""
    view = getattr(_C.internal if name in ("alias", "slice") else Tensor, name, None) or getattr(
        _C, name
    )

    def copying(input: Tensor, *args: Any, **kwargs: Any) -> Any:
        views = view(input, *args, **kwargs)
        if isinstance(views, Tensor):
            return views.clone(memory_format=_C.contiguous_format)
        return tuple(x.clone(memory_format=_C.contiguous_format) for x in views)

    copying.__name__ = copying.__qualname__ = f"{name}_copy"
    return python_op(copying)


_VIEWS = """alias as_strided detach diagonal expand narrow permute select slice split
split_with_sizes squeeze t transpose unbind unfold unsqueeze view view_as_complex view_as_real"""
globals().update({f"{name}_copy": _copying(name) for name in _VIEWS.split()})

as_strided_ = Tensor.as_strided_

# Normalization


def _statistics(
    x: Tensor, dims: Sequence[int], eps: float, weight: _Optional
) -> tuple[Tensor, ...]:
    """The means and the inverse deviations, with the dims kept."""
    wide = x.to(_C.promote_types(x.dtype, _C.float32))
    variance, mean = _C.var_mean(wide, dims, correction=0, keepdim=True)
    dtype = x.dtype if weight is None else weight.dtype
    return mean.to(dtype), (variance + eps).rsqrt().to(dtype)


def batch_norm(
    input: Tensor,
    weight: _Optional,
    bias: _Optional,
    running_mean: _Optional,
    running_var: _Optional,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    return _ops.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    weight: _Optional,
    bias: _Optional,
    running_mean: _Optional,
    running_var: _Optional,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    return _ops.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


@python_op
def native_batch_norm(
    input: Tensor,
    weight: _Optional,
    bias: _Optional,
    running_mean: _Optional,
    running_var: _Optional,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    output = _ops.batch_norm(
        input, running_mean, running_var, weight, bias, training, momentum, eps
    )
    if not training:
        return output, input.new_empty(0), input.new_empty(0)
    return output, *(
        x.flatten() for x in _statistics(input.detach(), [0, *range(2, input.ndim)], eps, weight)
    )


@python_op
def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: _Optional, bias: _Optional, eps: float
) -> tuple[Tensor, ...]:
    output = _ops.layer_norm(input, normalized_shape, weight, bias, eps)
    return output, *_statistics(input.detach(), list(range(-len(normalized_shape), 0)), eps, weight)


@python_op
def native_group_norm(
    input: Tensor,
    weight: _Optional,
    bias: _Optional,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Tensor, ...]:
    output = _ops.group_norm(input.reshape(N, C, HxW), group, weight, bias, eps).view(input.shape)
    statistics = _statistics(input.reshape(N, group, C // group * HxW), [2], eps, weight)
    return output, *(x.squeeze(2) for x in statistics)


@python_op
def frobenius_norm(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    return _C.norm(input, 2, dim, keepdim)


@python_op
def nuclear_norm(input: Tensor, dim: Any = (0, 1), keepdim: bool = False) -> Tensor:
    return norm(input, "nuc", dim, keepdim)


def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """A `dim` of -1 means none."""
    if dim == -1:
        return _C.norm(v, pow)
    others = [at for at in range(v.ndim) if at != dim % v.ndim]
    return _C.norm(v, pow, others, keepdim=True) if others else v.abs()


# Layers


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    padding = padding_idx if padding_idx >= 0 else None
    return _ops.embedding(indices, weight, padding, None, 2, scale_grad_by_freq, sparse)


def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    _ops.embedding(indices, input.detach(), None, max_norm, norm_type)
    return input


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    mode = _named("interpolation_mode", interpolation_mode, "bilinear", "nearest", "bicubic")
    padding = _named("padding_mode", padding_mode, "zeros", "border", "reflection")
    return _ops.grid_sample(input, grid, mode, padding, align_corners)


grid_sampler_2d = grid_sampler_3d = grid_sampler
affine_grid_generator = _ops.affine_grid
adaptive_max_pool1d = _ops.adaptive_max_pool1d_with_indices
max_pool1d_with_indices = _ops.max_pool1d_with_indices
native_channel_shuffle = _C.channel_shuffle


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """The input is [time, batch, channels], and the weight [width, inputs, outputs]."""
    output = _C.conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad)
    return output.permute(2, 0, 1).contiguous()


def _dropout(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def dropout(input: Tensor, p: float, train: bool) -> Tensor:
        return op(input, p, train)

    return dropout


dropout_ = _dropout(_ops.dropout_)
alpha_dropout, alpha_dropout_ = _dropout(_ops.alpha_dropout), _dropout(_ops.alpha_dropout_)
feature_dropout, feature_dropout_ = _dropout(_ops.dropout2d), _dropout(_ops.dropout2d_)
feature_alpha_dropout = _dropout(_ops.feature_alpha_dropout)
feature_alpha_dropout_ = _dropout(_ops.feature_alpha_dropout_)


def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    factors = _ops.dropout(_C.ones_like(input), p, train is not False)
    return input * factors, factors != 0


def _softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: _C.dtype
) -> Tensor:
    weighted = grad_output * output
    return (weighted - output * weighted.sum(dim, keepdim=True)).to(input_dtype)


# Losses


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: _Optional = None,
    pos_weight: _Optional = None,
    reduction: int = 1,
) -> Tensor:
    return _ops.binary_cross_entropy_with_logits(
        input, target, weight, _reduction(reduction), pos_weight
    )


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = 1,
    zero_infinity: bool = False,
) -> Tensor:
    from .nn.functional import ctc_loss

    lengths = input_lengths, target_lengths
    return ctc_loss(log_probs, targets, *lengths, blank, _reduction(reduction), zero_infinity)


def kl_div(
    input: Tensor, target: Tensor, reduction: int = 1, *, log_target: bool = False
) -> Tensor:
    return _ops.kl_div(input, target, _reduction(reduction), log_target)


def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    return _ops.poisson_nll_loss(input, target, log_input, full, eps, _reduction(reduction))


def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 1
) -> Tensor:
    return _ops.hinge_embedding_loss(input, target, margin, _reduction(reduction))


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    return _ops.margin_ranking_loss(input1, input2, target, margin, _reduction(reduction))


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    return _ops.cosine_embedding_loss(input1, input2, target, margin, _reduction(reduction))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 1,
) -> Tensor:
    return _ops.triplet_margin_loss(
        anchor, positive, negative, margin, p, eps, swap, _reduction(reduction)
    )
