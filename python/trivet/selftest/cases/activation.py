import math

from ..notation import N, bools, error, floats, ints, op

X = floats(N, 5, low=-7, high=7)
KINKS = [-6.0, -3.0, -1.0, -0.5, 0.0, 0.5, 1.0, 3.0, 6.0]
EXTREMES = [-200.0, -30.0, 30.0, 200.0]


def at(t, points, x):
    """The given points, as a function of the scalar `x`, so that there is a gradient."""
    return t.tensor(points, dtype=x.dtype) + (x - x.detach())


CASES = [
    op(lambda t, x: (t.relu(x), x.relu(), t.F.relu(x)), X),
    op(lambda t, x: (x.clone().relu_(), t.F.relu(x.clone(), inplace=True)), X),
    op(lambda t, x: (t.relu(x), t.F.relu6(x), t.F.hardtanh(x)), ints(N, 3)),
    op(lambda t, x: t.F.relu(at(t, [0.0, math.nan, math.inf], x)), floats()),
    op(lambda t, x: (t.F.relu6(x), t.F.relu6(x.clone(), True)), X),
    op(lambda t, x: (t.F.hardtanh(x), t.F.hardtanh_(x.clone(), -2.5, 3)), X),
    op(lambda t, x: (t.F.threshold(x, 1, -4), t.F.threshold_(x.clone(), 0.5, 20)), X),
    op(lambda t, x: (t.F.leaky_relu(x), t.F.leaky_relu(x.clone(), 0.2, inplace=True)), X),
    op(lambda t, x, w: t.F.prelu(x, w), floats(N, 4, 3), floats(4)),
    op(lambda t, x, w: (t.prelu(x, w), x[0].prelu(w)), floats(5), floats(1)),
    op(lambda t, x: (t.F.elu(x), t.F.elu(x.clone(), 0.5, inplace=True)), X),
    op(lambda t, x: (t.F.selu(x), t.selu_(x.clone())), X),
    op(lambda t, x: (t.F.celu(x, 2.0), t.F.celu_(x.clone())), X),
    op(lambda t, x: (t.F.gelu(x), t.F.gelu(x, approximate="tanh")), X),
    op(lambda t, x: t.F.gelu(x), floats(N, 5, dtype="bfloat16")),
    op(lambda t, x: (t.F.silu(x), t.F.silu(x.clone(), inplace=True)), X),
    op(lambda t, x: (t.F.mish(x), t.F.mish(x.clone(), inplace=True)), X),
    op(lambda t, x: (t.F.softplus(x), t.F.softplus(x, beta=2, threshold=3)), X),
    op(lambda t, x: (t.F.softsign(x), t.F.tanhshrink(x), t.F.logsigmoid(x)), X),
    # PyTorch's slope has only float32's digits, whatever the dtype.
    op(lambda t, x: (y := t.F.hardsigmoid(x), t.autograd.grad(y.sum(), x)[0].float()), X, order=0),
    op(lambda t, x: (t.F.hardswish(x), t.F.hardswish(x.clone(), inplace=True)), X),
    op(lambda t, x: (t.F.hardshrink(x), x.hardshrink(2.0), t.F.softshrink(x, 1.5)), X),
    op(lambda t, x: (t.F.glu(x), t.F.glu(x, 1)), floats(N, 4, 6)),
    op(lambda t, x: [f(at(t, KINKS, x)) for f in (t.F.relu6, t.F.hardtanh)], floats()),
    op(lambda t, x: t.F.elu(at(t, KINKS, x), 0.5), floats(), order=1),
    op(lambda t, x: [f(at(t, KINKS, x)) for f in (t.F.leaky_relu, t.F.hardswish)], floats()),
    op(lambda t, x: [f(at(t, KINKS, x)) for f in (t.F.hardshrink, t.F.softshrink)], floats()),
    op(lambda t, x: [f(at(t, EXTREMES, x)) for f in (t.F.softplus, t.F.logsigmoid)], floats()),
    op(lambda t, x: [f(at(t, EXTREMES, x)) for f in (t.F.mish, t.F.silu, t.F.gelu)], floats()),
    # A result that PyTorch's gradient does not keep may be overwritten.
    op(lambda t, x: [f(x).mul_(2) for f in (t.F.gelu, t.F.silu, t.F.elu, t.F.leaky_relu)], X),
    op(lambda t, x: [f(x).mul_(2) for f in (t.F.relu6, t.F.softplus, t.F.mish)], X),
    error(lambda t, x: t.relu(x), bools(2)),
    error(lambda t, x: t.F.gelu(x), ints(2)),
    error(lambda t, x: t.F.gelu(x, approximate="fast"), X),
    error(lambda t, x: t.F.hardtanh(x, 1, 0), X),
    error(lambda t, x: t.F.hardtanh(x), ints(2, low=0, dtype="uint8")),
    error(lambda t, x: t.F.celu(x, 0), X),
    error(lambda t, x: t.F.softshrink(x, -1), X),
    error(lambda t, x: t.F.glu(x), X),
    error(lambda t, x: t.F.glu(x), floats()),
    error(lambda t, x, w: t.F.prelu(x, w), X, floats(2)),
    error(lambda t, x, w: t.F.prelu(x, w), X, floats(1, dtype="float64")),
]
