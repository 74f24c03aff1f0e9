import math

from ..notation import N, bools, error, floats, ints, op

EDGES = [0.0, -0.0, 1.0, -2.0, math.inf, -math.inf, math.nan]


def all_comparisons(a, b):
    return a == b, a != b, a < b, a <= b, a > b, a >= b


def all_tests(x):
    return x.isnan(), x.isinf(), x.isfinite(), x.isposinf(), x.isneginf(), x.signbit()


CASES = [
    op(lambda t, a, b: all_comparisons(a, b), ints(N, 5), ints(5)),
    op(lambda t, a: all_comparisons(a, 0.5), floats(N)),
    op(lambda t, a: all_comparisons(a + 2**60, 2**60 + 1), ints(N)),
    op(lambda t: all_comparisons(t.tensor(EDGES)[:, None], t.tensor(EDGES))),
    op(lambda t: t.tensor([0.1], dtype=t.half) == 0.1),
    op(lambda t, a: a.gt_(0), floats(N, grad=False)),
    op(lambda t, a: (a * 1).ge_(0), floats(N)),
    op(lambda t: all_tests(t.tensor(EDGES))),
    op(lambda t, a: all_tests(a), ints(N)),
    op(lambda t: t.isclose(t.tensor(EDGES)[:, None], t.tensor(EDGES) * 1.000001, equal_nan=True)),
    op(lambda t, a: t.isclose(a + 2**30, a.abs() + 2**30, 0, 0), ints(N, 9)),
    op(lambda t: t.tensor([0.1, 0.2]).half() == t.tensor(0.1)),
    op(lambda t: t.tensor([2049, 2050]) <= t.tensor([2048.0]).half()),
    op(lambda t, a: (t.allclose(a, a + 1e-3), t.allclose(a, a + 1e-3, atol=1e-2)), floats(5)),
    op(lambda t, a: (a.equal(a.clone()), a.equal(a + 1), a.equal(a[None])), ints(N)),
    op(lambda t, a, b: (a.logical_and(b), a.logical_or(b), a.logical_xor(b)), ints(N), bools(N)),
    op(lambda t, a: a.logical_not(), ints(N, low=0, high=2)),
    op(lambda t, a, b: (a & b, a | b, a ^ b, ~a), ints(N, 5), ints(5, dtype="int8")),
    op(lambda t, a, b: (a & b, a | b, a ^ b, ~a), bools(N), bools(N)),
    error(lambda t, a: ~a, floats(3)),
    error(lambda t, a: ~a, floats(3, dtype="complex64")),
    op(lambda t, a, b: (a << b, a >> b), ints(N, 5), ints(5, low=0, high=70)),
    op(lambda t, c, a, b: t.where(c, a, b), bools(N, 5), floats(5), floats(N, 1)),
    op(lambda t, c, a: (t.where(c, a, 0.5), t.where(c, 1, 2), a.where(c, 0)), bools(N), ints(N)),
    op(lambda t, a: t.where(a > 0, a, t.nan).nan_to_num(), floats(N)),
    op(lambda t, a, m: a.masked_fill(m, -1e9), floats(N, 5), bools(5)),
    op(lambda t, a, m, v: (a * 1).masked_fill_(m, v), floats(N, 5), bools(N, 5), floats()),
    op(lambda t, a, m: a.masked_fill(m, 2.7), ints(5), bools(N, 5)),
    error(lambda t, a: a & a, floats(3)),
    error(lambda t, a: a.bitwise_not(), floats(3)),
    error(lambda t, a: t.where(a, a, a), floats(3)),
    error(lambda t, a: a.masked_fill(a, 0), ints(3)),
    error(lambda t, a: a.masked_fill(a > 0, -1e9), floats(3, dtype="float16")),
    error(lambda t, a, b: t.isclose(a, b), floats(3), ints(3)),
]
