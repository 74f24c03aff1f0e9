"""Each op is exported with `N` dynamic. ONNX Runtime and Trivet then run the file at two sizes."""

import math

import numpy as np
import pytest
from onnx_oracle import as_arrays, assert_both_compute, exported, run_with_runtime, run_with_trivet
from oracle import Framework, N, bools, floats, indices, ints, make_tensor, op, positive

import trivet

IMAGE = floats(N, 4, 7, 6)
ROWS = floats(N, 6)


def each(names, *arguments):
    t = Framework(trivet)
    return [(getattr(t.F, name, None) or getattr(t, name))(*arguments) for name in names.split()]


def assigned(x, key, values):
    x = x.clone()
    x[key] = values
    return x


LAYERS = {
    "lstm": trivet.nn.LSTM(3, 4, 2, bidirectional=True),
    "projected": trivet.nn.LSTM(3, 4, proj_size=2),
    "gru": trivet.nn.GRU(3, 4, bias=False, batch_first=True),
    "rnn": trivet.nn.RNN(3, 4, nonlinearity="relu", bidirectional=True),
    "attention": trivet.nn.MultiheadAttention(6, 2, batch_first=True),
    "transformer": trivet.nn.Transformer(6, 2, 1, 1, 8, batch_first=True).eval(),
}

CASES = [
    op(lambda t, x: each("abs neg sign floor ceil round trunc exp expm1 erf sin cos tan", x), ROWS),
    op(lambda t, x: each("sqrt rsqrt reciprocal log log1p log2 sinh cosh asinh", x), positive(N)),
    op(lambda t, x: each("relu relu6 elu selu celu gelu silu mish softplus softsign", x), ROWS),
    op(lambda t, x: each("sigmoid tanh hardsigmoid hardswish leaky_relu logsigmoid glu", x), ROWS),
    op(lambda t, x: (t.F.gelu(x, approximate="tanh"), t.F.softplus(x, 3), t.F.elu(x, 2)), ROWS),
    op(lambda t, x: each("abs neg sign floor relu sin square", x), ints(N, 3)),
    op(lambda t, x, w: t.F.prelu(x, w), IMAGE, floats(4)),
    op(
        lambda t, a, b: each("add sub mul div maximum minimum remainder fmod", a, b),
        ROWS,
        floats(6),
    ),
    op(lambda t, a, b: each("add mul div maximum pow", a, b), ints(N, 3), ints(3, low=1, high=4)),
    op(lambda t, a: (a // -4, a % -4, a.fmod(4), a.div(4, rounding_mode="trunc")), ints(N, 9)),
    op(lambda t, a, b: (a + b, a * 3, a.add(b, alpha=2), a > 2.5), *[ints(N, dtype="int8")] * 2),
    op(lambda t, a, b: each("eq ne lt le gt ge", a.round(), b), ROWS, ints(6, low=-1, high=2)),
    op(
        lambda t, a, b: (a & b, a | b, a ^ b, ~a, a + b, a == b, a.where(b, ~a)), *[bools(N, 9)] * 2
    ),
    op(lambda t, x: (x * 1e5 / 1e6, 2 - x), floats(N, 3, low=-0.5, high=0.5, dtype="float16")),
    op(lambda t, x: each("isnan isinf isfinite", x.round() / x.floor()), ROWS),
    op(lambda t, x: (x.clamp(-1, 1), (1 / x.round()).clamp(min=0), x.clamp(x[:, :1])), ROWS),
    op(lambda t, x, m: (x.masked_fill(m, -math.inf), t.where(m, 1, x)), ROWS, bools(N, 1)),
    op(lambda t, x: (x.long(), x.bool(), x.double(), x.to(t.int8), x.round(decimals=1)), ROWS),
    # Reductions and products
    op(lambda t, x: each("sum mean prod max min argmax argmin var any all", x), ROWS),
    op(lambda t, x: each("sum mean prod amax min argmin std logsumexp cumsum", x, 1), IMAGE),
    op(lambda t, x: (x.sum((0, -1), keepdim=True), x.norm(dim=1), x.sum().sum()), IMAGE),
    op(lambda t, m: (m.sum(1), m.any(1), m.all(), m.cumsum(1), m.amax(1)), bools(N, 3)),
    op(lambda t, x: (x.topk(2), x.topk(1, 0, largest=False), x.sort(0), x.argsort()), ROWS),
    op(lambda t, x: (x.softmax(-1), x.softmax(1), x.log_softmax(0)), IMAGE),
    op(
        lambda t, x, w, b: (t.F.linear(x, w, b), t.F.linear(x[None], w)),
        ROWS,
        floats(2, 6),
        floats(2),
    ),
    op(
        lambda t, x, v: (x @ v, x @ x.T, t.addmm(v, x.T, x, beta=2), t.outer(v, v)), ROWS, floats(6)
    ),
    op(lambda t, x: t.einsum("nchw, ndhw -> ncd", x, x), IMAGE),
    # Shapes
    op(lambda t, x: (x, x, x.view(x.size(0), -1), x.flatten(1), x.flatten(0, 2), x.mT), IMAGE),
    op(lambda t, x: x.reshape(x.shape[0] * 2, 3, x.shape[0] // x.shape[0]) * x.shape[0], ROWS),
    op(lambda t, x: (x[:, None].squeeze(1), x[None].expand(2, -1, -1), x.repeat(2, 3)), ROWS),
    op(lambda t, x: (x[1:, ::2], x[-1], x[:, -2:], x[:, :0], x.flip(0, 1), x.roll(2, 1)), ROWS),
    op(lambda t, x: (x.chunk(3, 1), x.split([1, 5], 1), x.unbind(1), t.stack([x, x], 1)), ROWS),
    op(lambda t, x, i: t.cat([x, i, x.new_ones(x.size(0), 2), t.zeros(0)], 1), ROWS, ints(N, 1)),
    op(lambda t, x: (t.arange(x.size(0)), t.arange(0, x.size(0), 0.5), t.eye(x.size(0))), ROWS),
    op(lambda t, x: (t.full_like(x, 2), x.tril(), x.triu(1), (x > 0).tril(-1)), ROWS),
    op(lambda t, x: (t.F.pad(x, (1, 2, -1, 3), value=5), t.F.pad(x > 0, (1, 0))), IMAGE),
    op(
        lambda t, x: [t.F.pad(x, (1, 2, 0, 3), m) for m in ("reflect", "replicate", "circular")],
        IMAGE,
    ),
    op(lambda t, x: (t.F.pixel_shuffle(x, 2), t.F.unfold(x, 2), t.F.channel_shuffle(x, 2)), IMAGE),
    # Indexing
    op(
        lambda t, i, w: (t.F.embedding(i, w), t.F.one_hot(i, 5)),
        indices(N, 3, bound=5),
        floats(5, 2),
    ),
    op(lambda t, x, i: (x[:, i - 6], x.index_select(1, i), x[i % 2, i]), ROWS, indices(3, bound=6)),
    op(
        lambda t, x, i: (x.gather(1, i), x.scatter(1, i, 7), x.scatter(1, i, -x)),
        ROWS,
        indices(N, 1, bound=6),
    ),
    op(lambda t, x: (x[x > 0], (x > 0).nonzero(), t.where(x > 0)), ROWS),
    op(
        lambda t, x: [assigned(x, key, 3) for key in (0, x > 0, (..., [1, 3]), np.s_[:, ::2])], ROWS
    ),
    # Layers
    op(
        lambda t, x, w, b: t.F.conv2d(x, w, b, (2, 1), 1, (1, 2), 2),
        IMAGE,
        floats(6, 2, 3, 2),
        floats(6),
    ),
    op(lambda t, x, w: t.F.conv1d(x[:, :, 0], w, padding="same"), IMAGE, floats(2, 4, 4)),
    op(lambda t, x, w: t.F.conv_transpose2d(x, w, None, 2, 1, 1), IMAGE, floats(4, 2, 3, 3)),
    op(lambda t, x: (t.F.max_pool2d(x, 3, 2, 1), t.F.max_pool2d(x, 2, ceil_mode=True)), IMAGE),
    op(lambda t, x: (t.F.max_pool2d(x, 2, return_indices=True), t.F.max_pool3d(x, 2)), IMAGE),
    op(lambda t, x: (t.F.avg_pool2d(x, 3, 2, 1), t.F.avg_pool2d(x, 2, divisor_override=3)), IMAGE),
    op(lambda t, x: t.F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGE),
    op(lambda t, x: [t.F.adaptive_avg_pool2d(x, size) for size in (1, (3, 2))], IMAGE),
    op(
        lambda t, x, m, v: (t.F.batch_norm(x, m, v), t.F.batch_norm(x, m, v, v, m)),
        IMAGE,
        floats(4),
        positive(4),
    ),
    op(
        lambda t, x, w: (t.F.instance_norm(x, weight=w), t.F.group_norm(x, 2, w, w)),
        IMAGE,
        floats(4),
    ),
    op(
        lambda t, x, w: (t.F.layer_norm(x, (7, 6)), t.F.layer_norm(x, (6,), w, w)), IMAGE, floats(6)
    ),
    op(
        lambda t, x: (t.F.rms_norm(x, (6,)), t.F.normalize(x), t.F.local_response_norm(x, 2)), IMAGE
    ),
    op(
        lambda t, x: [
            t.F.interpolate(x, (9, 4), mode=m) for m in ("nearest", "bilinear", "bicubic")
        ],
        IMAGE,
    ),
    op(
        lambda t, x: [t.F.interpolate(x, None, 1.5, m) for m in ("nearest", "bilinear", "area")],
        IMAGE,
    ),
    op(
        lambda t, x: t.F.interpolate(x[None, :, 0].mT.transpose(1, 3), None, 2, "bilinear", True),
        IMAGE,
    ),
    op(lambda t, x: t.F.scaled_dot_product_attention(x, x, x, is_causal=True), IMAGE),
    op(lambda t, x, m: t.F.scaled_dot_product_attention(x, x, x, m), IMAGE, bools(N, 1, 7, 7)),
    op(lambda t, x, y: (t.F.cross_entropy(x, y), t.F.mse_loss(x, -x)), ROWS, indices(N, bound=6)),
    op(lambda t, x: [LAYERS[name](x) for name in ("lstm", "gru", "rnn")], floats(N, 5, 3)),
    op(lambda t, x: [LAYERS[name](x) for name in ("lstm", "gru", "projected")], floats(2, N, 3)),
    op(lambda t, x: (LAYERS["attention"](x, x, x), LAYERS["transformer"](x, x)), floats(N, 4, 6)),
]

NEWER_CASES = [
    op(lambda t, x: t.F.fold(x, (3, 4), 2), floats(N, 8, 6)),
    op(lambda t, a, b: (a & b, a | b, a ^ b, ~a), ints(N, 3), ints(3)),
    op(
        lambda t, x, i: (x.scatter_add(1, i, x), x.scatter_reduce(1, i, -x, "amax")),
        ROWS,
        indices(N, 4, bound=6),
    ),
    op(lambda t, x, i: x.index_add(1, i, x[:, :4]), ROWS, indices(4, bound=2)),
    op(
        lambda t, x, g: [
            t.F.grid_sample(x, g, m, align_corners=False) for m in ("bilinear", "nearest")
        ],
        IMAGE,
        floats(N, 2, 3, 2),
    ),
    op(
        lambda t, x: [
            t.F.interpolate(x, (3, 4), mode=m, antialias=True) for m in ("bilinear", "bicubic")
        ],
        IMAGE,
    ),
]


def check(case, opset):
    def function(*tensors):
        return case.function(Framework(trivet), *tensors)

    def draw(n):
        rng = np.random.default_rng(n)
        return [make_tensor(trivet, spec.draw(rng, n), spec.dtype) for spec in case.inputs]

    dims = [{d: "n" for d, size in enumerate(x.shape) if size == N} for x in case.inputs]
    file = exported(function, *draw(3), opset_version=opset, dynamic_shapes=dims)
    for tensors in (draw(2), draw(5)):
        assert_both_compute(file, as_arrays(tensors), as_arrays(function(*tensors)))


@pytest.mark.parametrize("opset", [11, 20])
@pytest.mark.parametrize("case", CASES)
def test_op(case, opset):
    check(case, opset)


@pytest.mark.parametrize("opset", [18, 26])
@pytest.mark.parametrize("case", NEWER_CASES)
def test_op_of_newer_opsets(case, opset):
    check(case, opset)


def test_random_numbers_are_drawn_by_the_runtime():
    def draws(x):
        first, second = trivet.rand_like(x), trivet.rand_like(x)
        return first, second, trivet.randn(x.shape), trivet.nn.functional.dropout(x, 0.25)

    file = exported(draws, trivet.ones(3), dynamic_shapes=[{0: "n"}])
    for run in (run_with_runtime, run_with_trivet):
        first, second, normal, kept = run(file, np.ones(100_000, np.float32))
        assert not np.array_equal(first, second)
        found = [first.mean(), first.max(), normal.mean(), normal.std(), (kept == 0).mean()]
        assert found == pytest.approx([0.5, 1, 0, 1, 0.25], abs=0.02)
