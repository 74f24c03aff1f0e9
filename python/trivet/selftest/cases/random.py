from ..notation import N, error, floats, ints, op, positive

SIZES = (0, 1, 3, 15, 16, 17, 40, 5000)
FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("bool", "uint8", "int8", "int16", "int32", "int64")


def stream(t, draw, dtypes=FLOATS):
    """Draws of each size and dtype in turn, so one word too many or too few spoils the rest."""
    return [draw(t.zeros(n, dtype=getattr(t, dtype))) for dtype in dtypes for n in SIZES]


def seeded(t):
    return t.Generator().manual_seed(7)


def values(*shape):
    return floats(*shape, grad=False)


CASES = [
    op(lambda t: stream(t, lambda x: t.rand(len(x), dtype=x.dtype), (*FLOATS, "complex64"))),
    op(lambda t: stream(t, lambda x: t.randn(x.shape, dtype=x.dtype), (*FLOATS, "complex64"))),
    op(lambda t: stream(t, lambda x: x.uniform_(-0.3, 0.71).double())),
    op(lambda t: stream(t, lambda x: x.normal_(0.3, 1.7), (*FLOATS, "complex128"))),
    op(lambda t: stream(t, lambda x: x[::2].normal_(std=2))),
    op(lambda t: stream(t, lambda x: x.exponential_(2.5))),
    op(lambda t: stream(t, lambda x: x.bernoulli_(0.3), FLOATS + INTEGERS)),
    op(lambda t: stream(t, lambda x: t.bernoulli(x.uniform_()))),
    op(lambda t: stream(t, lambda x: x.random_().long(), FLOATS + INTEGERS)),
    op(lambda t: stream(t, lambda x: x.random_(1, None).long(), FLOATS + INTEGERS)),
    op(lambda t: stream(t, lambda x: x.random_(2), FLOATS + INTEGERS)),
    op(lambda t: stream(t, lambda x: t.randperm(len(x), dtype=x.dtype), ("int64", "float32"))),
    op(lambda t: t.zeros(99).uniform_(2**23, 2**23 + 2).long()),
    op(lambda t: [t.randint(-3, 2**k - 3 - less, (2, 3)) for k in (4, 28, 62) for less in (0, 1)]),
    op(lambda t: (t.randint(5, [4], dtype=t.float32), t.randint(low=1, high=3, size=()))),
    op(lambda t: [t.randint(n, 1000, (9,), dtype=t.bfloat16).long() for n in (0, 517, -999)]),
    op(lambda t: [t.randint(-n, n, (9,), dtype=t.float32).long() for n in (2**30, 10**9 - 9)]),
    op(lambda t: t.zeros(9, dtype=t.int64).random_(-(2**63), None)),
    op(lambda t: (t.rand(2, 3, requires_grad=True), t.randn(size=(2,)), t.rand(()))),
    op(lambda t: (t.rand(3, generator=seeded(t)), t.randperm(9, generator=seeded(t)), t.rand(1))),
    op(lambda t: (t.randn(3, generator=seeded(t)), t.randint(9, (3,), generator=seeded(t)))),
    op(lambda t: (t.randn(99, device="meta").shape, t.randperm(9, device="meta").shape, t.rand(2))),
    op(lambda t, x: (t.rand_like(x), t.randn_like(x), t.randint_like(x, 2, 9)), floats(N, 7)),
    op(lambda t, x: (t.randn_like(x, dtype=t.float64), t.randint_like(x, 9)), ints(N, 7)),
    op(lambda t, x, y, z: (x.uniform_(), y.normal_(), z.random_(9)), *[values(N, 2, 7)] * 3),
    op(lambda t, x, y: (x.exponential_(), y.bernoulli_()), values(N, 7), values(N, 7)),
    op(lambda t, x, p: x.bernoulli_(p), values(N, 7), floats(7, low=0, high=1, grad=False)),
    op(lambda t, p: p.bernoulli(), floats(N, 7, low=0, high=1), order=1),
    op(lambda t, x: x.bernoulli(0.2), values(N, 7)),
    op(lambda t, x: x.clone().uniform_() + x, floats(3), order=1),
    op(lambda t, m, s: (t.normal(m, s), t.normal(m), t.normal(2, s)), floats(N, 7), positive(7)),
    op(lambda t: (t.normal(1, 2, (3, 7)), t.normal(0.0, 0.1, size=[2], dtype=t.float64))),
    op(
        lambda t, w: (w.multinomial(1), t.multinomial(w, 4), w.multinomial(1, True)), positive(N, 6)
    ),
    op(lambda t, w: (w.multinomial(9, True), w[0].multinomial(9, True)), positive(40, 6)),
    op(lambda t, w: w.relu().multinomial(50, replacement=True, generator=seeded(t)), floats(9)),
    op(
        lambda t, x, y, z: (x.cauchy_(1, 2).atan(), y.geometric_(0.3), z.log_normal_().log()),
        *[values(7)] * 3,
    ),
    error(lambda t: t.rand(2, dtype=t.int64)),
    error(lambda t: t.randn(2, dtype=t.int64)),
    error(lambda t: t.rand(-1)),
    error(lambda t: t.randint(3, 3, (2,))),
    error(lambda t: t.randint(257, (2,), dtype=t.uint8)),
    error(lambda t: t.randperm(-1)),
    error(lambda t: t.randperm(3000, dtype=t.float16)),
    error(lambda t, x: x.uniform_(), floats(2)),
    error(lambda t, x: x.expand(2).normal_().uniform_(), values(1)),
    error(lambda t, x: x.uniform_(2, 1), values(2)),
    error(lambda t, x: x.uniform_(-3e38, 3e38), values(2)),
    error(lambda t, x: x.normal_(0, -1), values(2)),
    error(lambda t, x: t.normal(x, -x), positive(2)),
    error(lambda t, x: x.bernoulli_(2), values(2)),
    error(lambda t, x: (x + 1).bernoulli(), positive(2)),
    error(lambda t, x: x.exponential_(0), values(2)),
    error(lambda t, w: (-w).multinomial(1), positive(2)),
    error(lambda t, w: (w * 0).multinomial(3, True), positive(2)),
    error(lambda t, w: t.full_like(w, t.inf).multinomial(1), positive(2)),
    error(lambda t, w: w.multinomial(3), positive(2)),
    error(lambda t, w: w.multinomial(1), positive(2, 2, 2)),
]
