from ..notation import N, error, floats, ints, op, positive

CASES = [
    op(lambda t, x: (x.var(), x.var(False), x.var(1), x.var(1, False, True)), floats(N, 5)),
    op(lambda t, x: (x.std(), x.std((0, 1), correction=0), x.std(0, keepdim=True)), floats(N, 5)),
    op(lambda t, x: (t.var_mean(x, 1), t.std_mean(x, dim=1, unbiased=False)), floats(N, 5)),
    op(lambda t, x: x.var(), floats(5000, low=1000, high=1001, grad=False)),
    op(lambda t, x: x.std(), floats(99, low=-2000, high=2000, dtype="float16", grad=False)),
    op(lambda t, x: (x * 0).std(), floats(5), order=1),
    op(lambda t, x: x.var(), floats(1, grad=False)),
    op(lambda t, x: (x.norm(), x.norm("fro"), x.norm(dim=1, keepdim=True)), floats(N, 5)),
    op(lambda t, x: [x.norm(p, 1) for p in (1, 3, 0.5, -1, t.inf, -t.inf)], positive(N, 5)),
    op(lambda t, x: x.round().norm(0), floats(N, grad=False)),
    op(lambda t, x: [(x * 0).norm(p) for p in (1, 2, 3)], floats(5), order=1),
    op(lambda t, x: x.norm(), floats(99, low=-2000, high=2000, dtype="float16")),
    op(lambda t, a, b: t.dist(a, b, 3), floats(N, 5), floats(5)),
    op(lambda t, x: x.renorm(2, 0, 2.5), floats(N, 5)),
    op(lambda t, x: (x.cov(), t.corrcoef(x)), floats(3, 7), order=1),
    op(lambda t, x, f: x.cov(correction=0, fweights=f), floats(3, 7), ints(7, low=1)),
    error(lambda t, x: x.var(), ints(3)),
    error(lambda t, x: x.norm(), ints(3)),
    error(lambda t, x: x.std(2), floats(3)),
]
