import pytest
from oracle import N, bools, check, error, floats, ints, op

import trivet

CASES = [
    op(lambda t, x: x.sum(), floats(N, 5)),
    op(lambda t, x: (x.sum(0), x.sum(1), x.sum(-1, keepdim=True)), floats(N, 70, 9)),
    op(lambda t, x: (x.sum((0, 2)), x.sum((1, 2)), x.sum([])), floats(6, N, 40)),
    op(lambda t, x: (x.sum(0), x.sum(1)), floats(N, 1500)),
    op(lambda t, x: (x.sum(), x.sum(0), x.sum(-1, True)), floats()),
    op(lambda t, x: x.expand(5, -1).sum(0), floats(N)),
    op(
        lambda t, x, b: (x.sum(), b.sum(0), x.sum(dtype=t.float64)), ints(N, dtype="int8"), bools(N)
    ),
    op(lambda t, x: (x + 2**58).sum(), ints(5)),
    op(lambda t, x: x.sum(1, dtype=t.int32), floats(N, 5, grad=False)),
    op(lambda t, x: x.sum_to_size(1, 5), floats(N, 4, 5)),
    op(lambda t, x: (x.mean(), x.mean(0), x.mean((0, 2), keepdim=True)), floats(N, 4, 5)),
    op(lambda t, x: x.mean(), floats(9000, low=500, high=600, dtype="float16")),
    op(lambda t, x: x.mean(dtype=t.float32), ints(N)),
    op(lambda t, x: (x.where(x > 0, t.nan).nansum(), x.where(x > 0, t.nan).nanmean()), floats(9)),
    op(lambda t, x: (x.prod(1), x[:1].prod()), floats(N, 4)),
    op(lambda t, x: x.round().prod(1), ints(N, 4)),
    op(lambda t, x: (x * t.tensor([[1, 0, 1], [0, 0, 1]])).prod(1), floats(2, 3), order=1),
    op(lambda t, x: (x.amax(), x.amax(0), x.amin((0, 2), True)), floats(N, 40, 50)),
    op(lambda t, x: (x + (x.round() - x).detach()).amax(1), floats(3, 9, dtype="float64")),
    op(lambda t, x: (x.amax(1), x.amin(0), x.aminmax(dim=1)), ints(N, 50, dtype="int16")),
    op(lambda t, x: (x.log().amax(0), x.log().amin(1)), floats(40, 50, low=-0.02, grad=False)),
    op(lambda t, x: (x.any(), x.all(), x.any(1), x.all((0, 1), True)), bools(N, 2)),
    op(lambda t, x: (x.any(1), x.all(1), x.count_nonzero(1)), ints(N, 2, low=0, dtype="uint8")),
    op(lambda t, x: ((x * 99).logsumexp(1), x.logsumexp((0, 1), True)), floats(N, 5)),
    op(lambda t: t.tensor([[-t.inf, -t.inf], [t.inf, 0]]).logsumexp(1)),
    error(lambda t, x: x.sum(2), floats(3, 2)),
    error(lambda t, x: x.sum((0, -2)), floats(3, 2)),
    error(lambda t, x: x.mean(), ints(3)),
    error(lambda t, x: x.amax(), floats(0)),
    error(lambda t, x: x.amax(0), floats(0, 2)),
    error(lambda t, x: x.sum_to_size(2), floats(3)),
]


def test_a_long_float32_sum_keeps_its_precision():
    tenth = trivet.tensor(0.1)
    assert tenth.expand(30_000_000).sum().item() == pytest.approx(3e7 * tenth.item(), rel=1e-6)
    columns = tenth.expand(3_000_000, 8).contiguous().sum(0)
    assert columns.tolist() == pytest.approx([3e6 * tenth.item()] * 8, rel=1e-6)


def test_results_do_not_depend_on_the_thread_count():
    x = trivet.randn(37, 129, 65)
    before = trivet.get_num_threads()
    results = []
    for threads in (1, 2, 5):
        trivet.set_num_threads(threads)
        results.append([x.sum(dims).tolist() for dims in (None, 0, 1, 2, (0, 2))])
    trivet.set_num_threads(before)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("case", CASES)
def test_reduce(case):
    check(case)
