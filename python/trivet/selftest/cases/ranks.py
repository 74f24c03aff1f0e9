from ..notation import N, error, floats, ints, op


def holes(x):
    return x.masked_fill(x > 1.5, float("nan"))


METHODS = ("linear", "lower", "higher", "midpoint", "nearest")

CASES = [
    op(lambda t, x: (x.kthvalue(2), t.kthvalue(x, 1, 0, True)), floats(9, 4)),
    op(lambda t, x: (x.median(), x.median(1), x.median(2, keepdim=True)), floats(N, 5, 4)),
    op(lambda t, x: (x.median(), x.median(0), x.kthvalue(1), x.mode(), x.quantile(0.5)), floats()),
    op(lambda t, x: (x.median(), x.median(0)), ints(N, 4)),
    op(lambda t, x: t.cat([x, x]).median(), floats(3)),
    op(lambda t, x: (holes(x).median(), holes(x).median(1)), floats(N, 5), order=1),
    op(lambda t, x: (holes(x).nanmedian(), holes(x).nanmedian(1)), floats(9, 5), order=1),
    op(lambda t, x: (x.quantile(0.25), x.quantile(1.0, 1), x.quantile(0, 0, True)), floats(7, 5)),
    op(lambda t, x: [x.quantile(0.625, 1, interpolation=m) for m in METHODS], floats(N, 5)),
    op(lambda t, x, q: t.quantile(x, q, 1), floats(N, 5, 2), floats(3, low=0, high=1)),
    op(lambda t, x, q: x.quantile(q, keepdim=True), floats(3, 5), floats(2, low=0, high=1)),
    op(
        lambda t, x: (holes(x).quantile(0.3, 1), holes(x).nanquantile(0.3, 1)),
        floats(9, 5),
        order=0,
    ),
    op(lambda t, x: (x.mode(), x.mode(1, True)), ints(N, 4, 7, low=0, high=4)),
    error(lambda t, x: x.kthvalue(0), floats(3)),
    error(lambda t, x: x.kthvalue(1), floats(0)),
    error(lambda t, x: x.median(0), floats(0)),
    error(lambda t, x: x.quantile(1.5), floats(3)),
    error(lambda t, x: x.quantile(0.5), floats(0)),
    error(lambda t, x: x.quantile(0.5), ints(3)),
    error(lambda t, x: x.quantile(0.5, interpolation="cubic"), floats(3)),
]
