"""Reductions, copies and orders at the sizes where their kernels change method, against NumPy."""

import itertools

import numpy as np
import pytest

import trivet
import trivet.nn.functional as F

# On both sides of each target's vector, of a few vectors, and of a run of them.
LENGTHS = [1, 3, 4, 7, 15, 16, 17, 33, 64, 77, 130, 2049, 4500]


def tensor_of(values, dtype="float32"):
    return trivet.tensor(values).to(getattr(trivet, dtype))


def small_integers(*sizes):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(-3, 4, sizes).astype(np.float64)


def assert_equal(tensor, expected):
    np.testing.assert_array_equal(tensor.double().numpy(), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "int32"])
@pytest.mark.parametrize("columns", LENGTHS)
def test_reductions_over_each_dim(dtype, columns):
    values = small_integers(3, 35, columns + 1)
    views = [np.s_[..., 1:], np.s_[:, ::2], np.s_[..., ::2], np.s_[:]]
    for view, dims in itertools.product(views, [(0,), (1,), (2,), (0, 2), (0, 1, 2)]):
        x, expected = tensor_of(values, dtype)[view], values[view]
        total = trivet.float32 if dtype == "float16" else None
        assert_equal(x.sum(dims, dtype=total), expected.sum(dims))
        assert_equal((x - 4).amax(dims), expected.max(dims) - 4)
        assert_equal((x + 4).amin(dims), expected.min(dims) + 4)
        assert_equal(x.amax(dims), expected.max(dims))
        if x.is_floating_point():
            squares = (expected**2).sum(dims)
            np.testing.assert_allclose(x.norm(dim=dims, dtype=total).numpy(), squares**0.5, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("length", LENGTHS)
def test_products(dtype, length):
    values = np.where(small_integers(19, length) < 0, -1.0, 1.0)
    values[::2, :: 1 + length // 9] *= 3
    for dim in (0, 1):
        assert_equal(tensor_of(values, dtype).prod(dim), values.prod(dim))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", LENGTHS[:-2])
def test_a_nan_wins_from_any_place_and_reaches_no_other_total(dtype, length):
    values = small_integers(length + 1, length + 1)
    values[np.arange(length), np.arange(length)] = np.nan
    for dim in (0, 1):
        assert_equal(tensor_of(values, dtype).amax(dim), values.max(dim))
        assert_equal(tensor_of(values, dtype).amin(dim), values.min(dim))


@pytest.mark.parametrize("sizes", [(3_000_000,), (300_000, 10), (40, 70_000)])
def test_long_sums_are_accurate_and_ignore_the_thread_count(sizes):
    x, before, totals = trivet.rand(sizes) + 1, trivet.get_num_threads(), []
    try:
        for threads in (1, 3):
            trivet.set_num_threads(threads)
            totals.append([x.sum(0), x.sum(-1)])
    finally:
        trivet.set_num_threads(before)
    for dim, alone, shared in zip((0, -1), *totals, strict=True):
        assert trivet.equal(alone, shared)
        np.testing.assert_allclose(alone.numpy(), x.numpy().sum(dim, dtype=np.float64), 4e-7)


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32", "int64"])
def test_transposed_repeated_and_reversed_copies(dtype):
    for rows, columns in itertools.product([2, 3, 4, 7, 8, 17, 33, 70, 601], repeat=2):
        values = np.random.default_rng(0).integers(0, 256, (rows, columns + 1))
        x, inner = tensor_of(values, dtype), values[:, 1:]
        assert_equal(x.t().contiguous(), values.T)
        assert_equal(x[:, 1:].t().contiguous(), inner.T)
        assert_equal(x[:, 1:].contiguous(), inner)
        assert_equal(x[:, :1].expand(-1, columns).contiguous(), values[:, :1].repeat(columns, 1))
        assert_equal(x.flip(1), values[:, ::-1])
        # Nothing beside the destination may change.
        frame = x.new_zeros(columns + 2, rows + 2)
        frame[1:-1, 1:-1] = x[:, 1:].t()
        assert_equal(frame, np.pad(inner.T, 1))


def test_a_cast_of_many_values_is_that_of_each():
    names = ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    values = np.random.default_rng(0).uniform(-300, 300, 211)
    values[[0, 70, 140, 150, 160, 170]] = [0, 3e9, -3e18, 1e30, np.inf, np.nan]
    for source, target in itertools.product(names, repeat=2):
        x, dtype = tensor_of(values, source), getattr(trivet, target)
        each = trivet.stack([value.to(dtype) for value in x])
        assert_equal(x.to(dtype), each.double().numpy())
    assert_equal(trivet.arange(99, dtype=trivet.uint8).view(trivet.bool).float(), np.arange(99) > 0)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("length", [1, 5, 31, 32, 33, 64, 97, 1000])
def test_sorting_and_top_k_keep_ties_in_order(dtype, length):
    values = small_integers(6, length) * np.random.default_rng(1).integers(1, 40, length)
    values[0], values[1], values[2] = 7, np.arange(length), -np.arange(length)
    x = tensor_of(values, dtype)
    for largest in (False, True):
        order = np.argsort(-values if largest else values, kind="stable")
        assert_equal(x.sort(descending=largest).indices, order)
        for k in {0, 1, length // 32, length // 2}:
            assert_equal(x.topk(k, largest=largest).indices, order[:, :k])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int32"])
@pytest.mark.parametrize("length", LENGTHS)
def test_running_sums(dtype, length):
    values = small_integers(5, length + 1)
    x = tensor_of(values, dtype)
    for dim in (0, 1):
        assert_equal(x.cumsum(dim), values.cumsum(dim))
        assert_equal(x[:, 1:].cumsum(dim, dtype=x.dtype), values[:, 1:].cumsum(dim))


def test_integer_division_on_both_sides_of_32_bits():
    values = np.array([1, 7, 2**31, 2**32 - 1, 2**32, 2**32 + 1, 2**40 + 3])
    values = np.concatenate([values, -values])
    x = trivet.tensor(values)
    assert (x[:, None] // x).tolist() == (values[:, None] // values).tolist()
    assert (x[:, None] % x).tolist() == (values[:, None] % values).tolist()


@pytest.mark.parametrize("memory_format", [trivet.contiguous_format, trivet.channels_last])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x, scale_factor=2),
        lambda x: F.interpolate(x, (70, 50), mode="bilinear"),
        lambda x: F.pad(x, (1, 2, 3, 0), "reflect"),
    ],
    ids=["nearest", "bilinear", "reflect"],
)
def test_a_batch_that_is_resized_in_pieces_gives_what_each_sample_does(function, memory_format):
    x = trivet.randn(19, 6, 60, 60).contiguous(memory_format=memory_format).requires_grad_()
    whole, each = function(x), trivet.cat([function(sample) for sample in x.split(1)])
    assert whole.is_contiguous(memory_format=memory_format)
    assert trivet.equal(whole, each)
    seed = trivet.randn_like(whole)
    assert trivet.equal(*(trivet.autograd.grad(y, x, seed)[0] for y in (whole, each)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [(2, 37, 5), (2, 3, 1025), (1, 700, 65), (70, 16, 1)])
def test_softmax_across_rows_that_lie_side_by_side(dtype, sizes):
    values, seed = small_integers(*sizes), small_integers(*sizes)[::-1].copy()
    values[0, :2, 0] = -np.inf
    weights = np.exp(values) / np.exp(values).sum(1, keepdims=True)
    x = tensor_of(values, dtype).requires_grad_()
    y = x.softmax(1)
    np.testing.assert_allclose(y.detach().numpy(), weights, rtol=1e-5)
    np.testing.assert_allclose(x.detach().log_softmax(1).exp().numpy(), weights, rtol=1e-5)
    (gradient,) = trivet.autograd.grad(y, x, tensor_of(seed, dtype))
    expected = weights * (seed - (seed * weights).sum(1, keepdims=True))
    np.testing.assert_allclose(gradient.numpy(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, c: (a + b + c, (a + b) * c, (a + b).relu()),
        lambda a, b, c: (c * (a - b), a * b + c, c + a * b),
        lambda a, b, c: (a * b - c, c - a * b, a * b * c),
        lambda a, b, c: (a.maximum(b).minimum(c), c.minimum(a.maximum(b))),
        lambda a, b, c: (a.addcmul(b, c).relu(), (x := a + b) * x),
        lambda a, b, c: ((x := a * b) + c, x, (y := a - c) * b + y),
    ],
)
def test_steps_that_share_a_loop_keep_their_own_rounding(formula):
    numbers = [0.0, -0.0, 1 / 3, -0.7, 3e38, np.inf, np.nan, 1 + 2**-20]
    operands = tensor_of(list(itertools.product(numbers, repeat=3))).t().contiguous()
    for fused, alone in zip(trivet.compile(formula)(*operands), formula(*operands), strict=True):
        assert trivet.equal(fused.isnan(), alone.isnan())
        assert trivet.equal(*(x.nan_to_num(1).view(trivet.int32) for x in (fused, alone)))
