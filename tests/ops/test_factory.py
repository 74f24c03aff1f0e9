import pytest
from oracle import N, check, error, floats, ints, op

CASES = [
    op(lambda t: (t.zeros(2, 3), t.zeros((0, 2)), t.ones([], dtype=t.bool), t.ones(size=(2,)))),
    op(lambda t: t.ones(2, dtype=t.complex64, requires_grad=True)),
    op(lambda t: [t.full((2,), value) for value in (True, 7, 0.5, 1j)]),
    op(lambda t: t.empty(2, 3, 4, 5, memory_format=t.channels_last).stride()),
    op(lambda t: t.empty_strided((2, 3), (1, 4)).stride()),
    op(lambda t: t.scalar_tensor(3)),
    op(lambda t, x: (t.zeros_like(x), t.ones_like(x, dtype=t.int8)), floats(N, 2, 3)),
    op(lambda t, x: t.full_like(x, 2.5, memory_format=t.contiguous_format), ints(N, 2)),
    op(lambda t, x: (x.new_zeros(2), x.new_ones((1, 2)), x.new_full((2,), 3)), ints(2)),
    op(lambda t, x: x.new_empty(2, dtype=t.half).zero_(), ints(2)),
    op(lambda t: (t.arange(5), t.arange(2.5), t.arange(0), t.arange(9, -3, -4), t.arange(200_000))),
    op(lambda t: (t.arange(0, 1, 0.1), t.arange(4, dtype=t.half), t.arange(2**60, 2**60 + 3))),
    op(lambda t: [t.linspace(-1, 2, steps) for steps in (0, 1, 2, 7, 1000)]),
    op(lambda t: t.linspace(0, 10, 4, dtype=t.int64)),
    op(lambda t: t.logspace(-1, 2, 4, base=2)),
    op(lambda t: (t.eye(3), t.eye(2, 40, dtype=t.bool), t.eye(0), t.eye(2, dtype=t.complex64))),
    error(lambda t: t.zeros(-1)),
    error(lambda t: t.empty(2**40, 2**40)),
    error(lambda t: t.empty(2**62)),
    error(lambda t: t.empty(2**50)),
    error(lambda t: t.ones(2**50)),
    error(lambda t: t.zeros(2, dtype=t.int32, requires_grad=True)),
    error(lambda t: t.full((2,), 1e10, dtype=t.int32)),
    error(lambda t: t.arange(0, 5, 0)),
    error(lambda t: t.arange(5, 0)),
    error(lambda t: t.arange(0, t.inf)),
    error(lambda t: t.linspace(0, 1, -1)),
    error(lambda t: t.eye(-1)),
]


@pytest.mark.parametrize("case", CASES)
def test_factory(case):
    check(case)
