from ..notation import N, error, floats, ints, op

X = floats(N, 4, 5)

CASES = [
    op(lambda t, x: (t.F.dropout(x, 0), t.F.dropout(x, 1), t.F.dropout(x, training=False)), X),
    op(lambda t, x: (t.F.dropout(x, training=False) is x, t.dropout(x, p=1, train=True)), X),
    op(lambda t, x: t.F.dropout(x.clone(), 1, inplace=True), X),
    op(lambda t, x: (t.F.dropout1d(x, 1), t.F.dropout2d(x, 1), t.F.dropout3d(x, 1)), X),
    op(lambda t, x: (t.F.alpha_dropout(x), t.F.alpha_dropout(x, 1, True)), X),
    op(lambda t, x: t.F.dropout(x, 0), ints(3)),
    error(lambda t, x: t.F.dropout(x, 1.5), X),
    error(lambda t, x: t.F.dropout(x, -0.1, training=False), X),
    error(lambda t, x: t.F.dropout(x), ints(3)),
    error(lambda t, x: t.F.dropout(x, inplace=True), X),
    error(lambda t, x: t.F.dropout1d(x), floats(2, 2, 2, 2)),
    error(lambda t, x: t.F.dropout2d(x), floats(2)),
]
