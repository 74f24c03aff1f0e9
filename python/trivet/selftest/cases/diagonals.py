from ..notation import N, bools, error, floats, ints, op

CASES = [
    op(lambda t, x: (x.tril(), t.triu(x, 1), x.tril(diagonal=-2), x.triu(-99)), floats(2, N, N)),
    op(lambda t, x: (x.tril(1), x.clone().triu_(1), x.tril(2**40)), bools(N, 5)),
    op(lambda t, x: (x / 0).triu(), floats(3, 4), order=0),
    op(lambda t, x: x.clone().tril_(), floats(3, 4, dtype="complex64")),
    op(lambda t: (t.tril_indices(4, 3), t.triu_indices(3, 5, 1), t.tril_indices(0, 2))),
    op(lambda t: t.triu_indices(3, 3, offset=-1, dtype=t.int32)),
    op(lambda t, x: (x.diag(), t.diag(x, -2), x.diagflat(1)), floats(4)),
    op(lambda t, x: (x.diag(), x.diag(1), x.diag(9), x.trace()), floats(N, 4)),
    op(lambda t, x: (x.diag_embed(), t.diag_embed(x, 1, 2, 0)), floats(N, 3)),
    op(lambda t, a, b, c: t.block_diag(a, b, c), floats(N, 2), ints(3), floats()),
    op(lambda t, x: t.trace(x), ints(3, 3, dtype="int32")),
    op(lambda t, x: [x.clone().fill_diagonal_(5, wrap) for wrap in (False, True)], floats(8, 2)),
    op(lambda t, x: x.fill_diagonal_(5), ints(3, 3, 3)),
    error(lambda t, x: x.tril(), floats(3)),
    error(lambda t: t.tril_indices(-1, 2)),
    error(lambda t, x: x.diag(), floats(2, 2, 2)),
    error(lambda t, x: x.diag_embed(0, 1, 1), floats(2)),
    error(lambda t, x: t.block_diag(x), floats(2, 2, 2)),
    error(lambda t, x: x.trace(), floats(2)),
    error(lambda t, x: x.fill_diagonal_(1), ints(2, 2, 3)),
]
