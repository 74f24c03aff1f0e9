from ..notation import N, bools, error, floats, ints, op


def with_zeros(x):
    return x - x.detach() * (x.abs() < 0.7)


CASES = [
    op(lambda t, x: (x.cumsum(0), t.cumsum(x, dim=1), x.cumsum(-1)), floats(N, 3, 20)),
    op(lambda t, x: (x.cumsum(1), x.cumsum(0, dtype=t.float64)), floats(2, N)),
    op(lambda t, x: (x.cumsum(0), x.cumsum(0, dtype=t.int8)), ints(N, dtype="int32")),
    op(lambda t, x: x.cumsum(0, dtype=t.int64), floats(9, grad=False)),
    op(lambda t, x: x.cumsum(1), bools(3, N)),
    op(lambda t, x: x.cumsum(1), floats(3, 50, dtype="float16")),
    op(lambda t, x: (x.cumsum(0), x.cumsum(1)), floats(3, N, dtype="complex64")),
    op(lambda t, x: (x.cumsum(0), x.cumprod(0), x.cummax(0), x.logcumsumexp(-1)), floats()),
    op(lambda t, x: x.clone().cumsum_(1), floats(N, 3)),
    op(lambda t, x: (x.cumprod(1), t.cumprod(x, 2)), floats(N, 5, 2)),
    op(lambda t, x: with_zeros(x).cumprod(1), floats(N, 6), order=1),
    op(lambda t, x: x.cumprod(0), ints(40, 2, low=1)),
    op(lambda t, x: (x.cummax(1), t.cummin(x, 1)), floats(N, 9, 2)),
    op(lambda t, x: (x.cummax(0), x.cummin(1)), ints(3, N)),
    op(lambda t, x: (x.sqrt().cummax(1), x.sqrt().cummin(1)), ints(5, 9, low=-2)),
    op(lambda t, x: (x.logcumsumexp(1), t.logcumsumexp(x, 2)), floats(N, 11, 2)),
    op(lambda t, x: (x * 500).logcumsumexp(0), floats(9), order=0),
    op(
        lambda t, x: (x + t.tensor([1, 0, 0, 0, 0, 1, 1]).log()).logcumsumexp(1),
        floats(N, 7),
        order=1,
    ),
    op(lambda t, x: (x.diff(), t.diff(x, 2, 0), x.diff(n=0), x.diff(n=9)), floats(N, 4)),
    op(lambda t, x, y: x.diff(prepend=y, append=y), floats(N, 4), floats(N, 2)),
    op(lambda t, x: x.diff(), bools(N)),
    op(lambda t, x: with_zeros(x).cumprod(1), floats(9, 4)),
    error(lambda t, x: x.cumsum(1), floats(3)),
    error(lambda t, x: x.logcumsumexp(0), ints(3)),
    error(lambda t, x: x.diff(), floats()),
    error(lambda t, x: x.diff(n=-1), floats(3)),
    error(lambda t, x: x.diff(prepend=x[0]), floats(3, 2)),
]
