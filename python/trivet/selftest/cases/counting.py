from ..notation import N, bools, error, floats, indices, ints, op

BOTH = {"return_inverse": True, "return_counts": True}

CASES = [
    op(lambda t, i: (i.bincount(), t.bincount(i.byte(), minlength=12)), indices(N, bound=9)),
    op(lambda t, i, w: i.bincount(w), indices(5000, bound=900), floats(5000, grad=False)),
    op(lambda t, i, w: i.bincount(weights=w), indices(9, bound=4), ints(9)),
    op(lambda t, x: (t.histc(x, 4, -1, 1), x.histc(bins=7)), floats(30, 4), order=0),
    op(lambda t, x: t.histc(x.float(), bins=19, min=-9, max=9), ints(N)),
    op(lambda t: (t.histc(t.ones(2), 3), t.histc(t.ones(0), 2))),
    op(lambda t, x: (x.unique(), t.unique(x, **BOTH)), ints(N, 3)),
    op(lambda t, x: (x.unique(return_counts=True), x.unique(True, True)), floats(N, grad=False)),
    op(lambda t, x: (x.unique(**BOTH), x.unique_consecutive(**BOTH)), ints()),
    op(lambda t, x: x.unique(**BOTH), bools(N)),
    op(lambda t, x: x.sqrt().unique(return_counts=True), ints(20)),
    op(lambda t, x: x.unique(dim=0, **BOTH), ints(N, 2, 2, low=-1, high=2)),
    op(lambda t, x: x.unique(dim=-1, **BOTH), ints(2, 20, low=0, high=3)),
    op(lambda t, x: t.unique_consecutive(x, **BOTH), ints(N, 4, low=0, high=2)),
    op(lambda t, x: x.unique_consecutive(dim=1, **BOTH), ints(2, 20, low=0, high=2)),
    op(lambda t, x, w: x.histogram(4, weight=w), floats(30, grad=False), floats(30, grad=False)),
    op(lambda t, x: t.histogramdd(x, [2, 3], density=True), floats(30, 2, grad=False)),
    error(lambda t: t.tensor([1, -1]).bincount()),
    error(lambda t: t.tensor([2**63 - 1]).bincount()),
    error(lambda t, x: x.bincount(), floats(2)),
    error(lambda t, i: i.bincount(), indices(2, 2, bound=3)),
    error(lambda t, i: i.bincount(i[1:]), indices(2, bound=3)),
    error(lambda t, i: i.bincount(minlength=-1), indices(2, bound=3)),
    error(lambda t, x: x.histc(3, 2, 1), floats(2)),
    error(lambda t, x: x.histc(0), floats(2)),
    error(lambda t, x: t.full_like(x, t.inf).histc(), floats(2)),
    error(lambda t, x: x.unique(dim=2), ints(2, 2)),
    error(lambda t, x: x.unique(dim=1), ints(0, 2)),
]
