from ..notation import N, floats, op, positive

CASES = [
    op(lambda t, x: (t.special.ndtr(x), t.special.log_ndtr(x * 4), t.special.erfcx(x)), floats(9)),
    op(lambda t, p: (t.special.ndtri(p), t.special.ndtri(p / 99)), floats(9, low=0.1, high=0.9)),
    op(lambda t, a, b: (t.special.entr(b), t.special.xlog1py(a, b)), floats(N, 5), positive(5)),
    op(lambda t: t.special.xlog1py(t.tensor([0.0, 1.0]), t.inf)),
]
