from ..notation import N, error, floats, op

CASES = [
    op(lambda t, x: t.F.rrelu(x), floats(N, 5)),
    op(lambda t, x: t.F.rrelu(x * 1, 0.2, 0.2, training=True, inplace=True), floats(N, 5)),
    op(lambda t, x: t.F.gumbel_softmax(x, tau=0.5), floats(N, 5)),
    op(lambda t, x: t.F.gumbel_softmax(x, hard=True, dim=0), floats(4, 5)),
    error(lambda t, x: t.F.rrelu(x, 0.5, 0.1), floats(5)),
]
