from ..notation import N, error, floats, ints, op, positive

DOMAINS = {
    (-3, 3): "abs sign sgn floor ceil trunc round frac exp exp2 expm1 sin cos atan sinh cosh tanh "
    "asinh sigmoid erf erfc deg2rad rad2deg",
    (0.25, 3): "sqrt rsqrt reciprocal log log2 log10 log1p sinc",
    (0.1, 0.9): "tan asin acos atanh erfinv logit",
    (1.25, 3): "acosh",
}
FUNCTIONS = {name: domain for domain, names in DOMAINS.items() for name in names.split()}


def unary(name):
    values = floats(N, 5, low=FUNCTIONS[name][0], high=FUNCTIONS[name][1])
    return op(lambda t, x: getattr(t, name)(x), values)


def in_place(name):
    values = floats(4, low=FUNCTIONS[name][0], high=FUNCTIONS[name][1])
    order = 0 if name in ("asinh", "acosh", "atanh") else 1
    return op(lambda t, x: getattr(x * 1, name + "_")(), values, order=order)


CASES = [
    *map(unary, FUNCTIONS),
    *map(in_place, FUNCTIONS),
    op(lambda t, x: (x.sin(), x.abs(), x.sign(), x.floor(), x.round()), ints(N)),
    op(lambda t, x: x.exp(), floats(N, dtype="float16")),
    op(lambda t, x: (x.round(decimals=1), (x * 99).round(decimals=-1)), floats(9)),
    op(lambda t, x: x.logit(0.2), floats(N, low=0, high=1), order=1),
    op(lambda t: t.tensor([1, t.nan, t.inf, -t.inf]).nan_to_num(nan=2, neginf=-3)),
    op(lambda t, a, b: (t.atan2(a, b), t.hypot(a, b)), floats(N, 5), positive(5)),
    op(lambda t, a, b: t.copysign(a, b), floats(N, 5), floats(5)),
    op(lambda t, a, b: t.xlogy(a, b), floats(N, 5), positive(5)),
    op(lambda t: t.xlogy(t.tensor([0.0, 0.0, 1.0]), t.tensor([0.0, t.nan, 0.0]))),
    op(lambda t: t.xlogy(t.tensor([0.0, 1.0]), t.inf)),
    op(lambda t, x: t.atan2(x * (x > 0), x * x * (x > 0)), floats(N, 5), order=1),
    op(lambda t, a, b: t.logaddexp(a * 50, b), floats(N, 5), floats(5)),
    op(lambda t: t.logaddexp(t.tensor([-t.inf, t.inf, 0]), t.tensor([-t.inf, t.inf, -t.inf]))),
    op(lambda t, a, b: t.logaddexp2(a * 50, b), floats(N, 5), floats(5)),
    op(lambda t, a, b: t.heaviside(a, b), ints(N, 5, low=-1, high=2), ints(5)),
    op(lambda t, x, n: t.ldexp(x, n), floats(N, 5, grad=False), ints(5)),
    op(lambda t, x: (x * 99).frexp(), floats(N)),
    op(lambda t, a, b: (t.nextafter(a, b) - a).sign(), floats(9, grad=False), floats(grad=False)),
    error(lambda t, x: x.sqrt_(), ints(3)),
    error(lambda t, x: x.frac(), ints(3)),
]
