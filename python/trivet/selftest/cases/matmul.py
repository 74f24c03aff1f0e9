from ..notation import N, bools, error, floats, ints, op


def turned(x):
    """A copy whose rows cannot be viewed as one matrix."""
    return x.contiguous().clone().transpose(0, 2)


def complexes(*shape):
    return floats(*shape, dtype="complex64")


A, B, BATCHES = floats(3, 4), floats(4, 5), (floats(N, 5, 4), floats(N, 4, 6))

CASES = [
    op(lambda t, a, b: t.matmul(a, b), floats(N), floats(N)),
    op(lambda t, a, b: t.matmul(a, b), floats(4), floats(4, N)),
    op(lambda t, a, b: t.matmul(a, b), floats(N, 4), floats(4)),
    op(lambda t, a, b: a @ b, floats(5, N), floats(N, 7)),
    op(lambda t, a, b: a @ b, floats(2, N, 4), B),
    op(lambda t, a, b: a @ b, floats(5, 4), floats(N, 2, 4, 6)),
    op(lambda t, a, b: a @ b, floats(2, N, 4), floats(4)),
    op(lambda t, a, b: a @ b, floats(4), floats(2, 4, N)),
    op(lambda t, a, b: a @ b, floats(2, 1, 5, 4), floats(N, 4, 6)),
    op(lambda t, a, b: a @ b.t(), floats(2, N, 4), floats(5, 4)),
    op(lambda t, a, b: a.expand(2, 5, 4) @ b.expand(4, 6), floats(1, 4), floats(4, 1)),
    op(lambda t, a: a @ a.mT, floats(2, 5, 4)),
    op(lambda t, a, b: (a @ b).relu_(), floats(2, 5, 4), B),
    op(lambda t, a, b: a @ b, ints(2, N, 4), ints(4, 5)),
    op(lambda t, a: a @ a.mT, floats(2, 3, 4, dtype="bfloat16")),
    op(lambda t, a, b: a @ b, complexes(2, 3, 4), complexes(4, 5)),
    op(lambda t, a, b: a.mm(b), floats(N, 4), floats(4, 5, grad=False)),
    op(lambda t, a, b: t.bmm(a, mat2=b), *BATCHES),
    op(lambda t, a, b: t.mv(a, b), floats(5, N), floats(N)),
    op(lambda t, a, b: t.dot(a, b), floats(N), floats(N)),
    op(lambda t, a, b: t.vdot(a, b), complexes(4), complexes(4)),
    op(lambda t, a, b: t.outer(a, b), floats(N), ints(5)),
    op(lambda t, c, a, b: t.addmm(c, a, b), floats(5), floats(N, 4), B),
    op(lambda t, c, a, b: c.addmm(a, b, beta=0.5, alpha=-2), floats(3, 5), A, B),
    op(lambda t, c, a, b: (c / 0).addmm(a, b, beta=0), floats(5, grad=False), A, B),
    op(lambda t, c, a, b: c.addmm(a, b, beta=0, alpha=3), floats(), A, B),
    op(lambda t, c, a, b: c.addmm(a, b, alpha=2.5), ints(3, 1), ints(3, 4), ints(4, 5)),
    op(lambda t, c, a: c.addmm(a, a, alpha=2j), complexes(4), complexes(4, 4)),
    op(lambda t, c, a, b: c.clone().addmm_(a, b), floats(3, 5), floats(3, N), floats(N, 5)),
    op(lambda t, c, a, b: t.addmv(c, a, b, beta=2), floats(N), floats(N, 4), floats(4)),
    op(lambda t, c, a, b: t.addmv(c, a, b), floats(), A, floats(4)),
    op(lambda t, c, a, b: t.addr(c, a, b, alpha=2), floats(4), floats(N), floats(4)),
    op(lambda t, c, a, b: t.baddbmm(c, a, b, alpha=0.5), floats(5, 1), *BATCHES),
    op(lambda t, c, a, b: t.addbmm(c, a, b, beta=2), floats(6), *BATCHES),
    op(lambda t, x, w, b: t.F.linear(x, w, b), floats(N, 5), floats(7, 5), floats(7)),
    op(lambda t, x, w, b: t.F.linear(x, w, b), floats(2, N, 5), floats(7, 5), floats(7)),
    op(lambda t, x, w, b: t.F.linear(x, w, b), floats(4, N), floats(7, N), floats(4, 1)),
    op(lambda t, x, w, b: t.F.linear(x, w, b), floats(5), floats(N, 5), floats(N)),
    op(lambda t, x, w, b: t.F.linear(x, w, b), floats(2, 3, 5), floats(5), floats()),
    op(lambda t, x, w: t.F.linear(x, w), floats(2, N, 5), floats(7, 5)),
    op(lambda t, x, w: (y := turned(x)).add_(y @ w), floats(4, 4, 4), floats(4, 4)),
    op(lambda t, x, w: (y := turned(x)).add_(t.F.linear(y, w)), floats(4, 4, 4), floats(4, 4)),
    op(lambda t, x, w: (y := x.contiguous().clone()).add_(w @ y), floats(4, 4, 4), floats(4, 4)),
    op(
        lambda t, x: t.baddbmm(x, x, x, beta=0, alpha=2**-9),
        floats(2, 4, 4, low=200, high=300, dtype="float16", grad=False),
    ),
    op(lambda t, x, v: t.addr(x, v, v), bools(3, 3), bools(3)),
    error(lambda t, a: a @ a, A),
    error(lambda t, a, b: a @ b, floats(), floats(3)),
    error(lambda t, a, b: a @ b, floats(2, 3, 4), floats(3, 4, 5)),
    error(lambda t, a, b: a @ b.double(), A, B),
    error(lambda t, a: a @ a, bools(3, 3)),
    error(lambda t, a, b: t.mm(a, b), floats(2, 3, 4), B),
    error(lambda t, a, b: t.bmm(a, b), floats(1, 3, 4), floats(2, 4, 5)),
    error(lambda t, a, b: t.mv(a, b), A, floats(4, 1)),
    error(lambda t, a, b: t.dot(a, b), floats(3), floats(4)),
    error(lambda t, a, b: t.outer(a, b), floats(3, 1), floats(4)),
    error(lambda t, c, a, b: t.addmm(c, a, b), floats(2, 3, 5), A, B),
    error(lambda t, c, a, b: t.addmm(c, a, b), ints(5), A, B),
    error(lambda t, x, w: t.F.linear(x, w), A, B),
    error(lambda t, x, w: t.F.linear(x, w), A, floats(2, 5, 4)),
    error(lambda t, x, w, b: t.F.linear(x, w, b), A, floats(5, 4), floats(4)),
]
