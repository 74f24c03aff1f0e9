import math

from ..notation import N, bools, error, floats, ints, op


def both(t, x, dim):
    return t.softmax(x, dim), t.log_softmax(x, dim)


def with_first(x, value):
    x = x.detach().clone()
    x[0, 0] = value
    return x


CASES = [
    op(lambda t, x: both(t, x, -1), floats(N, 2)),
    op(lambda t, x: both(t, x, 1), floats(N, 10)),
    op(lambda t, x: both(t, x, 1), floats(N, 131)),
    op(lambda t, x: both(t, x, 1), floats(2, N)),
    op(lambda t, x: both(t, x, 0), floats(70, N)),
    op(lambda t, x: both(t, x, 1), floats(N, 5, 3, 7)),
    op(lambda t, x: both(t, x, 1), floats(N, 5, 2)),
    op(lambda t, x: both(t, x.contiguous(memory_format=t.channels_last), 1), floats(2, 70, 3, N)),
    op(lambda t, x: both(t, x.expand(9, -1, -1), 0), floats(N, 4)),
    op(lambda t, x: both(t, x, 0), floats()),
    op(lambda t, x: both(t, x, 1), floats(N, 1)),
    op(lambda t, x: both(t, x, 1), floats(N, 70, low=-500, high=500)),
    op(lambda t, x: both(t, x, 1), floats(N, 70, dtype="float16")),
    op(lambda t, x: both(t, x, 0), floats(6, N, dtype="bfloat16")),
    op(lambda t, x, m: t.softmax(x.masked_fill(m, -math.inf), 1), floats(9, 3), bools(9, 3)),
    op(lambda t, x: [both(t, with_first(x, v), 1) for v in (math.inf, math.nan)], floats(9, 3)),
    op(lambda t, x: [both(t, with_first(x, v), 1) for v in (-math.inf, math.nan)], floats(2, 67)),
    op(lambda t, x: (x.softmax(0), x.log_softmax(dim=0), t.F.softmin(x, 0)), floats(N, 4)),
    op(lambda t, x: t.F.softmax(x, dim=1, dtype=t.float64), ints(N, 4)),
    op(lambda t, x: t.F.log_softmax(x, 1, dtype=t.float32), floats(N, 4, dtype="float16")),
    error(lambda t, x: t.softmax(x, 2), floats(2, 3)),
    error(lambda t, x: t.softmax(x, 0), ints(2)),
]
