"""The functions of mindspore.ops. `g` gives a call's result and its gradients."""

# ruff: noqa: F401

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, ops
from reporting import after, kind, positive, report
from reporting import floats as f
from reporting import ints as i
from reporting import with_grad as g

UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf erfc erfinv exp exp2 expm1 floor frac
log log10 log1p log2 logit neg reciprocal round rsqrt sigmoid sign sin sinh sqrt square tan tanh
trunc inv deg2rad"""
ACTIVATIONS = """relu relu6 elu celu gelu fast_gelu silu mish leaky_relu softplus softsign
logsigmoid hardsigmoid hardswish hardtanh hardshrink softshrink tanhshrink softmax log_softmax
softmin glu"""
BINARY = "add sub mul div pow maximum minimum atan2 hypot xlogy xdivy logaddexp fmod remainder"
COMPARISONS = "eq equal ne not_equal lt less le less_equal gt greater ge greater_equal floor_div"
LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy kl_div
binary_cross_entropy_with_logits"""

CASES = """
ops.add(f(2), 1), ops.sub(1, f(2)), ops.mul(i(2), 2.5), ops.div(i(2), 2), ops.pow(f(2), 2)
ops.maximum(f(3), 0), ops.minimum(0.5, f(3)), ops.div(f(3), Tensor(0.7), rounding_mode="floor")
ops.add(i(2), Tensor(1)), ops.floor_mod(i(3, low=-5), 3), ops.addn([f(2), f(2), f(2)])
ops.logical_and(f(3) > 0, f(3) > 0), ops.logical_not(f(3) > 0), ops.bitwise_or(i(2), i(2))
ops.isnan(x := Tensor([np.nan, np.inf, 1])), ops.isinf(x), ops.isfinite(x), ops.nan_to_num(x, 0.0)
g(ops.clamp, f(4), -1, 1), ops.clip_by_value(f(4), Tensor(-1.0), 1), ops.lerp(f(2), f(2), 0.3)
ops.addcmul(f(2), f(2), f(2), Tensor(0.5)), ops.addcdiv(f(2), f(2), f(2), 0.5)
g(ops.matmul, f(2, 2, 3), f(3, 2)), g(ops.bmm, f(2, 1, 3), f(2, 3, 2)), ops.mm(f(2, 2), f(2, 2))
g(ops.dot, f(2, 3), f(2, 3, 2)), ops.tensor_dot(f(2, 3), f(3, 2), 1), ops.outer(f(2), f(2))
ops.tensor_dot(f(2, 3), f(2, 3), ((0,), (0,))), ops.baddbmm(f(1, 2, 2), f(1, 2, 3), f(1, 3, 2), 2, 3)
g(ops.inverse, f(2, 2)), ops.det(f(2, 2)), ops.trace(f(2, 2)), ops.cdist(f(2, 3), f(2, 3))
g(ops.sum, f(2, 3)), ops.sum(f(2, 3), 1, True), ops.sum(i(3)), ops.sum(f(3) > 0)
g(ops.mean, f(2, 3), 1), ops.mean(f(2, 3)), ops.mean(f(2, 3), axis=(0, 1), keep_dims=True)
g(ops.prod, f(2, 3), 1), ops.prod(f(2, 3)), ops.prod(f(2, 2, 2), (0, 2), keep_dims=True)
g(ops.max, f(2, 3), 1), ops.max(f(2, 3)), ops.min(f(2, 3), axis=0, keepdims=True)
g(ops.amax, f(2, 3), 1), ops.amin(f(2, 3)), ops.amax(f(2, 3), 0, initial=0.5, where=f(2, 3) > 0)
ops.argmax(f(2, 3)), ops.argmax(f(2, 3), dim=1), ops.argmin(f(2, 3)), ops.argmin(f(2, 3), 1, True)
g(ops.std, f(2, 3), 1), ops.var(f(2, 3), ddof=1), ops.var_mean(f(2, 3), 0, keepdims=True)
ops.all(f(2, 3) > 0), ops.any(f(2, 3) > 0, axis=1, keep_dims=True), ops.count_nonzero(i(2, 3), 1)
g(ops.logsumexp, f(2, 3), 1), g(ops.cumsum, f(2, 3), 1), ops.cumsum(i(3), 0), ops.cumprod(f(3), 0)
g(ops.norm, f(2, 3)), ops.norm(f(2, 3), 1), ops.norm(f(2, 3), dim=1), ops.norm(f(3), float("inf"))
ops.median(f(2, 3)), ops.cummax(f(4), 0), ops.diff(f(4)), ops.nansum(Tensor([np.nan, 1]))
ops.reduce_sum(f(2, 3), 1), ops.reduce_mean(f(2, 3)), ops.reduce_max(f(2, 3), 0)
ops.zeros((2, 1)), ops.zeros(2, ms.int32), ops.ones((2,), dtype=ms.float16), ops.eye(2), ops.eye(2, 3)
ops.zeros_like(i(2)), ops.ones_like(i(2), dtype=ms.float32), ops.full_like(f(2), 3)
ops.full((2,), 1), ops.full((2,), 1.5), ops.fill(ms.int32, (2,), 7), ops.full((2,), Tensor(2.0))
ops.arange(3), ops.arange(1, 2, 0.5), ops.arange(Tensor(3)), ops.arange(0, 3, dtype=ms.float32)
ops.range(0, 6, 2), ops.linspace(0, 1, 3), ops.linspace(Tensor(0.0), Tensor(1.0), 3)
ops.scalar_to_tensor(1), ops.scalar_to_tensor(1, ms.int32), ops.tuple_to_array((1, 2))
ops.one_hot(i(2, high=3), 3), ops.one_hot(i(2, high=3), 3, Tensor(0.9), Tensor(0.1), axis=0)
ops.one_hot(Tensor([-1, 3, 1]), 3), ops.sequence_mask(i(2, low=1), 4)
kind(ops.rand(2, 3)), kind(ops.randn((2, 3))), kind(ops.randint(0, 5, (2,))), kind(ops.randperm(4))
kind(ops.rand_like(f(2))), kind(ops.randn_like(f(2))), kind(ops.standard_normal((2,)))
kind(ops.normal((2,), 0.0, 1.0)), kind(ops.uniform((2,), Tensor(0.0), Tensor(1.0)))
kind(ops.multinomial(positive(2, 3), 4)), kind(ops.bernoulli(f(2))), kind(ops.shuffle(f(3, 2)))
ops.cast(f(2), ms.int32), ops.cast(1, ms.float32), ops.shape(f(2, 3)), ops.size(f(2, 3))
ops.rank(f(2, 3)), str(ops.dtype(f(1))), ops.is_tensor(f(1)), ops.deepcopy(f(2))
g(ops.reshape, f(2, 3), (3, -1)), g(ops.transpose, f(2, 3), (1, 0)), ops.permute(f(2, 3), (1, 0))
ops.flatten(f(2, 3, 1)), ops.flatten(f(2, 3), start_dim=0), ops.flatten(f(3)), ops.ravel(f(2, 2))
ops.squeeze(f(1, 2, 1)), ops.squeeze(f(1, 2, 1), 0), ops.expand_dims(f(2), -1), ops.unsqueeze(f(2), 0)
ops.cat([f(1, 2), f(2, 2)]), ops.concat((f(2, 1), f(2, 2)), axis=1), ops.stack([f(2), f(2)], 1)
g(ops.split, f(5), 2), ops.split(f(2, 3), [1, 2], 1), ops.chunk(f(5), 2), ops.unstack(f(2, 2), 1)
g(ops.tile, f(2), (2, 2)), g(ops.broadcast_to, f(1, 2), (2, -1)), ops.repeat_elements(f(2), 2)
ops.repeat_interleave(f(2, 2), 2), ops.repeat_interleave(f(2, 2), (1, 2), 0), ops.swapaxes(f(2, 3), 0, 1)
ops.flip(f(2, 2), (1,)), ops.reverse(f(2, 2), [0]), ops.tril(f(2, 2)), ops.triu(f(2, 2), 1)
ops.diag(f(2)), ops.diagonal(f(2, 2)), ops.meshgrid(f(2), f(3)), ops.narrow(f(4), 0, 1, 2)
ops.slice(f(3, 3), (1, 0), (2, -1)), g(ops.strided_slice, f(4, 3), (0, 1), (4, 3), (2, 1))
ops.strided_slice(f(3, 3), (1, 2), (2, 0), (1, -1), end_mask=2, shrink_axis_mask=1)
g(ops.gather, f(3, 2), i(2, 2, high=3), 0), ops.gather(f(2, 3), Tensor(1), -1)
g(ops.gather, f(2, 3, 2), i(2, 2, high=3), 1, 1), ops.gather(f(3), Tensor([-1, 0]), 0)
g(ops.gather_elements, f(2, 3), 1, i(2, 2, high=3)), g(ops.gather_nd, f(2, 2, 2), i(3, 2, high=2))
ops.index_select(f(3, 2), 0, i(2, high=3)), ops.masked_select(x := f(4), x > 0), ops.nonzero(i(2, 2))
g(ops.masked_fill, f(4), f(4) > 0, 0.5), ops.masked_fill(f(4), f(4) > 0, Tensor(1.0))
g(ops.select, f(3) > 0, f(3), f(3)), ops.where(f(3) > 0, f(3), 0.0), ops.where(f(3) > 0, 1, 0)
ops.scatter(f(2, 3), 1, Tensor([[0], [2]]), f(2, 1)), ops.scatter_nd(i(3, 1, high=2), f(3, 2), (2, 2))
ops.tensor_scatter_add(f(2, 2), i(3, 2, high=2), f(3)), ops.tensor_scatter_update(f(3), i(1, 1, high=3), f(1))
ops.tensor_scatter_elements(f(2, 3), i(2, 2, high=3), f(2, 2), 1, "add")
g(ops.unsorted_segment_sum, f(4, 2), Tensor([0, 2, 0, -1], ms.int32), 3)
after(ops.assign, f(3, 2)), after(ops.assign_add, f(3, 2)), after(ops.assign_sub, f(3, 2))
after(ops.scatter_add, Tensor([0, 0], ms.int32), f(2, 2)), after(ops.scatter_update, Tensor([1]), f(1, 2))
g(ops.sort, f(2, 3), 0, True), ops.argsort(f(4)), g(ops.topk, f(2, 3), 2), ops.topk(f(3, 2), 1, 0, False)
ops.unique(Tensor([3, 1, 3, 2, 1])), ops.searchsorted(Tensor([1.0, 2]), f(3)), ops.intopk(f(3, 3), i(3, high=3), 2)
g(ops.pad, f(2, 2), (1, 0, 0, 1)), ops.pad(f(2), [1, 1], value=2.0), ops.pad(f(1, 3), (1, 2), "reflect")
g(ops.dense, f(2, 3), f(2, 3), f(2)), g(ops.bias_add, f(1, 2, 2), f(2)), g(ops.prelu, f(1, 2, 2), f(2))
g(ops.conv2d, f(1, 2, 5, 5), f(3, 2, 3, 3), f(3)), ops.conv1d(f(1, 2, 6), f(2, 2, 2), pad_mode="same")
g(ops.conv2d, f(1, 2, 6, 5), f(2, 1, 3, 2), None, 2, "same", groups=2)
ops.conv2d(f(1, 1, 4, 4), f(1, 1, 2, 2), pad_mode="pad", padding=(1, 2), dilation=2)
g(ops.max_pool2d, f(1, 2, 4, 4), 2), ops.max_pool2d(f(1, 1, 4, 4), 3, 2, 1, 1, True)
g(ops.avg_pool2d, f(1, 2, 4, 4), 2), ops.avg_pool2d(f(1, 1, 4, 4), 3, 2, 1), ops.avg_pool1d(f(1, 1, 4), 2)
g(ops.adaptive_avg_pool2d, f(1, 1, 5, 5), 2), ops.adaptive_max_pool2d(f(1, 1, 4, 4), (1, 2))
g(ops.interpolate, f(1, 1, 2, 3), (3, 5), mode="bilinear"), ops.interpolate(f(1, 1, 2, 2), (4, 3))
ops.interpolate(f(1, 1, 2, 2), size=(3, 3), mode="bilinear", align_corners=True)
ops.batch_norm(f(3, 2), f(2), positive(2), f(2), f(2)), ops.softmax(f(2, 3), axis=0)
ops.selu(f(3)), ops.gelu(f(3), "tanh"), ops.leaky_relu(f(3), alpha=0.1), ops.threshold(f(3), 0.0, 5.0)
ops.dropout(f(2), 0.5, training=False), ops.dropout(f(2), p=0.0), kind(ops.dropout2d(f(1, 2, 2, 2)))
ops.pixel_shuffle(f(1, 4, 1, 2), 2), ops.unfold(f(1, 1, 3, 3), 2), ops.cosine_similarity(f(2, 3), f(2, 3))
g(ops.cross_entropy, f(3, 4), i(3, high=4)), ops.cross_entropy(f(3, 4), ops.softmax(f(3, 4)))
ops.cross_entropy(f(3, 4), Tensor([1, 2, 0], ms.int32), positive(4), 2, "sum", 0.1)
g(ops.nll_loss, f(3, 4), i(3, high=4)), ops.kl_div(f(2, 2), positive(2, 2), "batchmean")
ops.binary_cross_entropy_with_logits(f(3), positive(3), positive(3), positive(3), "none")
ops.transpose(f(2, 3), dims=(1, 0)), ops.tensor_split(f(3), indices_or_sections=2), ops.msort(f(2, 2))
after(ops.index_add, i(1, high=3), f(1, 2), 0), ops.vector_norm(f(2, 2), 1, 0), ops.fmax(f(2), f(2))
ops.matrix_solve(f(2, 2), f(2, 1)), ops.logcumsumexp(f(3), 0), ops.dist(f(2), f(2))
ops.hinge_embedding_loss(f(2), Tensor([1.0, -1])), ops.affine_grid(f(1, 2, 3), (1, 1, 2, 2))
ops.grid_sample(f(1, 1, 2, 2), f(1, 1, 2, 2) / 2), ops.lp_pool1d(positive(1, 1, 4), 2.0, 2)
ops.margin_ranking_loss(f(2), f(2), f(2))
ops.index_fill(f(3), 0, i(1, high=3), 2.0), ops.movedim(f(2, 1), 0, 1)
ms.grad(ops.square, sens_param=True)(f(2), f(2)), ops.split(f(3), split_size_or_sections=2, axis=0)
ops.smooth_l1_loss(f(3), f(3), 0.5, "mean"), ops.mse_loss(f(2), f(2), "none")
ops.clip_by_global_norm(f(2, 2), 0.5), ops.clip_by_global_norm([f(2), f(1)], 0.5)
ops.nll_loss(f(3, 5), i(3), label_smoothing=0.1), ops.nll_loss(f(2, 5, 2), i(2, 2), reduction="none", label_smoothing=0.5)
ops.nll_loss(f(6, 3), i(6, high=3), positive(3), 1, "sum", 0.2), ops.nll_loss(f(6, 3), i(6, high=3), positive(3), 1, "mean", 0.2)
ops.aminmax(f(2, 3)), ops.aminmax(f(2, 3), axis=1, keepdims=True)
g(ops.unsorted_segment_max, f(4, 2), Tensor([0, 1, 0, 1], ms.int32), 2), ops.unsorted_segment_min(i(3), Tensor([2, 0, 2], ms.int32), 3)
ops.max_pool3d(f(1, 1, 2, 4, 4), 2), ops.upsample(f(1, 1, 2, 2), (3, 3)), ops.pdist(f(3, 2))
ops.gaussian_nll_loss(f(3), f(3), positive(3)), ops.multilabel_soft_margin_loss(f(2, 3), positive(2, 3))
ops.random_categorical(Tensor([[0.0, 99.0]]), 2)
len({ms.set_seed(1) or ops.randn(1, seed=3).item() for _ in range(2)}), len({ops.randn(1, seed=3).item() for _ in range(2)})
""".splitlines()[1:]
CASES += [f"g(ops.{name}, positive(3))" for name in UNARY.split()]
CASES += [f"g(ops.{name}, f(4, low=-4, high=4))" for name in ACTIVATIONS.split()]
CASES += [f"g(ops.{name}, positive(2), positive(1))" for name in BINARY.split()]
CASES += [f"ops.{name}(i(4, high=3), i(4, low=1, high=3))" for name in COMPARISONS.split()]
CASES += [
    f"g(lambda x: ops.{name}(x, Tensor([0.0, 0.5, 1])), positive(3))" for name in LOSSES.split()
]

report(CASES, globals())
