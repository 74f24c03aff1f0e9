from ..notation import N, bools, error, floats, ints, op

CASES = [
    op(lambda t, s, x: t.searchsorted(s.sort()[0], x), ints(11), ints(N, 3)),
    op(lambda t, s, x: t.searchsorted(s.sort()[0], x, right=True), ints(N), floats(8)),
    op(lambda t, s, x: t.searchsorted(s.sort()[0], x, side="right"), ints(N, 8), ints(N, 3)),
    op(lambda t, s, x: t.searchsorted(s, x, sorter=s.argsort()), floats(2, 5), floats(2, 3)),
    op(lambda t, s: t.searchsorted(s.sort()[0], 1.5, out_int32=True), ints(9)),
    op(lambda t, s: t.searchsorted(s.sort()[0], t.tensor([t.inf, t.nan, -t.inf])), floats(5)),
    op(lambda t, x, b: t.bucketize(x, b.sort()[0]), floats(N, 2), floats(6)),
    op(lambda t, x: t.bucketize(x, t.tensor([-3, 0, 3]), right=True), ints(N)),
    op(lambda t, x, y: (t.isin(x, y), t.isin(x, y, invert=True)), ints(N, 3), ints(2, 4)),
    op(lambda t, x, y: t.isin(x.round(), y), floats(9, grad=False), ints(N)),
    op(lambda t, x: (t.isin(x, 3), t.isin(x[0, 0].item(), x), t.isin(2.5, x)), ints(4, 5)),
    op(lambda t, x: t.isin(y := x.float().masked_fill(x < 0, t.nan), y[:40]), ints(60)),
    error(lambda t, s, x: t.searchsorted(s, x), floats(2, 3), floats(3, 3)),
    error(lambda t, s, x: t.searchsorted(s, x), floats(), floats(3)),
    error(lambda t, s: t.searchsorted(s, s, side="left", right=True), floats(3)),
    error(lambda t, s: t.searchsorted(s, s, sorter=t.tensor([0, 1, 3])), floats(3)),
    error(lambda t, x: t.bucketize(x, x), floats(2, 2)),
    error(lambda t, x: t.isin(x, x), bools(2)),
]
