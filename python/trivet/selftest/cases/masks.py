from ..notation import N, bools, error, floats, ints, op, positive

CASES = [
    op(lambda t, m: (m.nonzero(), t.nonzero(m, as_tuple=True), t.where(m)), bools(N, 3, 4)),
    op(lambda t, x: (t.nonzero(x), x.nonzero(as_tuple=True)), ints(N, low=-1, high=2)),
    op(lambda t, x: (t.argwhere(x.relu()), (x * 0).argwhere(), (x / 0).nonzero()), floats(N, 2)),
    op(lambda t, x: (x.nonzero(), (x * 0).nonzero(), t.where(x)), positive()),
    op(lambda t, x, m: x.masked_select(m), floats(N, 4), bools(N, 4)),
    op(lambda t, x, m: t.masked_select(x, m), floats(N, 1), bools(2, 1, 4)),
    op(lambda t, x, m, s: x.masked_scatter(m, s), floats(N, 4), bools(4), floats(N, 5)),
    op(lambda t, x, m, s: x.clone().masked_scatter_(m, s), floats(N, 4), bools(N, 4), floats(4, N)),
    op(lambda t, m: [m.nonzero_static(size=n, fill_value=7) for n in (2, 20)], bools(3, 4)),
    error(lambda t, x: x.to("meta").nonzero(), floats(3)),
    error(lambda t, x: x.masked_select(x), floats(3)),
    error(lambda t, x, m: x.masked_select(m), floats(3), bools(2)),
    error(lambda t, x: x.masked_scatter(x > 0, x[:2]), positive(3)),
    error(lambda t, x, s: x.masked_scatter(x > 0, s), floats(3), ints(3)),
]
