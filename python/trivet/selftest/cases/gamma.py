from ..notation import N, error, floats, ints, op, positive

CASES = [
    op(lambda t, x: (x.lgamma(), t.special.gammaln(x * 9)), positive(N)),
    op(lambda t, x: (x.polygamma(2), t.polygamma(3, x)), positive(7)),
    # PyTorch has only nine digits of the trigamma function, which is also digamma's gradient.
    op(lambda t, x: (x.digamma(), x.polygamma(1).float()), positive(7, grad=False)),
    op(lambda t, x: (x.lgamma(), x.digamma(), x.polygamma(2)), floats(7, low=-2.8, high=-2.2)),
    op(lambda t, x: (x.lgamma(), x.digamma()), ints(9, low=-2)),
    op(lambda t, x: (x + 1).mvlgamma(3), positive(2, 3)),
    op(lambda t, s, q: t.special.zeta(s + 1, q), positive(7, grad=False), positive(7)),
    op(lambda t, a, x: (t.igamma(a, x), a.igammac(x)), positive(7, grad=False), positive(7)),
    error(lambda t, x: x.polygamma(-1), positive(2)),
    error(lambda t, x: x.mvlgamma(0), positive(2)),
    error(lambda t, x: x.igamma(x), ints(2)),
]
