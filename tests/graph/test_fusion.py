import itertools

import pytest

import trivet
import trivet.nn.functional as F
from trivet import explain, nn


def kinds(function, *shapes):
    """The kind of each planned call, after checking the result against eager mode's."""
    trivet.manual_seed(0)
    inputs = [trivet.randn(shape) for shape in shapes]
    expected = function(*(x.clone() for x in inputs))
    report = explain(function)(*inputs)
    trivet.testing.assert_close(report.result, expected)
    steps = [line for line in report.text().splitlines() if "->" in line]
    assert len(steps) == report.planned_calls
    return [step.split(" (")[0].split(":")[0] for step in steps]


def test_a_chain_of_maps_is_one_call():
    assert kinds(lambda x, y: ((x + y).sin() * 2 - y).relu_(), (8, 8), (8,)) == ["map"]


def test_maps_fuse_across_a_reshape():
    assert kinds(lambda x: (x + 1).view(-1).exp(), (4, 6)) == ["map"]


def test_one_map_stores_every_result_that_is_kept():
    assert kinds(lambda x: (y := x + 1, y * 2), (8,)) == ["map"]


def test_maps_join_a_reduction():
    assert kinds(lambda x, y: (x - y).square().mean(1), (8, 8), (8, 8)) == ["map + reduce"]


def test_a_map_whose_result_is_kept_stays_out_of_a_reduction():
    assert kinds(lambda x: (y := x + 1, y.sum()), (8,)) == ["map", "reduce"]


def test_maps_join_a_matmul():
    def block(x, w, b):
        return F.gelu(F.linear(x, w, b)) + x

    assert kinds(block, (2, 8, 16), (16, 16), (16,)) == ["matmul + map"]


def test_maps_join_a_convolution():
    def block(x, w):
        return (F.conv2d(x, w, padding=1) + x).relu_()

    assert kinds(block, (2, 8, 6, 6), (8, 8, 3, 3))[-1] == "convolution + map"


def test_batch_norm_in_inference_joins_the_convolution():
    model = nn.Sequential(nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8), nn.ReLU()).eval()
    with trivet.no_grad():
        *per_channel, last = kinds(model, (2, 8, 6, 6))
    assert last == "convolution + map"
    assert per_channel in ([], ["map"])


def test_a_transposed_read_does_not_fuse():
    assert kinds(lambda x: (y := x + 1) * y.t(), (8, 8)) == ["map", "map"]


def test_a_shifted_write_does_not_fuse():
    assert kinds(lambda x: x[1:].copy_(x[:-1] * 2), (9,)) == ["map", "map"]


def test_a_map_that_overwrites_a_factor_does_not_join_the_product():
    assert kinds(lambda x, w: x.add_(x @ w), (8, 8), (8, 8)) == ["matmul", "map"]


def test_a_long_chain_is_cut_into_programs_of_bounded_size():
    def chain(x):
        for _ in range(500):
            x = x.sin()
        return x

    assert 2 <= len(kinds(chain, (8,))) <= 20


def test_backward_and_optimizer_calls_are_recorded():
    weight = trivet.ones(8, requires_grad=True)
    optimizer = trivet.optim.SGD([weight], lr=0.5)
    loss = trivet.compile(lambda: (weight * 2).sin().exp().sum())()
    backward = explain(loss.backward)()
    assert backward.planned_calls < backward.recorded_calls
    assert explain(optimizer.step)().recorded_calls > 0


DTYPES = "bool uint8 int8 int16 int32 int64 uint64 float16 bfloat16 float32 float64".split()  # noqa: SIM905
EDGES = [0, 0.3, 1, -1, 2.5, 127.5, 255, 257, 2049, 65519, 65520, 2**24 + 1, 2**31, 1e-8, -3e9]


@pytest.mark.parametrize("middle", DTYPES)
def test_a_fused_program_rounds_at_every_op(middle):
    def through(x, last):
        y = x.to(getattr(trivet, middle))
        return (y * y + y if middle != "uint64" else y).to(getattr(trivet, last))

    for first, last in itertools.product(DTYPES, DTYPES):
        x = trivet.tensor(EDGES, dtype=trivet.float64).to(getattr(trivet, first))
        got, want = trivet.compile(through)(x, last), through(x, last)
        assert str(got.tolist()) == str(want.tolist()), (first, last)
