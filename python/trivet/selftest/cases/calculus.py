from ..notation import N, bools, error, floats, op, positive

CASES = [
    op(lambda t, y: (t.trapezoid(y), t.trapezoid(y.t(), dx=0.5, dim=0)), floats(N, 5)),
    op(lambda t, y, x: (t.trapz(y, x), t.cumulative_trapezoid(y, x)), floats(N, 5), floats(5)),
    op(lambda t, y: (t.gradient(y), t.gradient(y, spacing=[2, 0.5], edge_order=2)), floats(4, 5)),
    op(lambda t, y, x: t.gradient(y, spacing=[x.cumsum(0)], dim=1), floats(N, 5), positive(5)),
    error(lambda t, y: t.trapezoid(y), bools(3)),
    error(lambda t, y: t.trapezoid(y, y[1:]), floats(3)),
    error(lambda t, y: t.gradient(y, edge_order=2), floats(2)),
]
