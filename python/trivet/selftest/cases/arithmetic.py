import math

from ..notation import N, bools, error, floats, ints, op, positive

EDGES = [0.0, -0.0, 1.0, -1.0, 0.1, -7.5, 3.0, math.inf, -math.inf, math.nan]


def on_edges(name):
    return op(lambda t: getattr(t, name)(t.tensor(EDGES)[:, None], t.tensor(EDGES)))


CASES = [
    op(lambda t, a, b: a + b, floats(N, 5), floats(5)),
    op(lambda t, a, b: a + b, floats(N, 1, 70), floats(4, 1)),
    op(lambda t, a, b: a.t() + b, floats(N, N), floats(N, N)),
    op(lambda t, a, b: t.add(a, b, alpha=-3), floats(N, 5), floats()),
    op(lambda t, a, b: (a + b, a * b), bools(N), bools(N)),
    op(lambda t, a: (a + 200, a * a, -a), ints(N, low=0, high=255, dtype="uint8")),
    op(lambda t, a: (a + 2**60) * 3 - 1, ints(N)),
    op(lambda t, a, b: (a - b, t.sub(a, b, alpha=2), 1 - a), floats(N, 5), floats(N, 1)),
    op(lambda t, a, b: a * b, floats(N, 5, dtype="float16"), floats(5, dtype="bfloat16")),
    op(lambda t, a, b: (a / b, 2 / b, a / 3), floats(N, 5), positive(5)),
    op(lambda t, a, b: (a / b, a // b, a % b, a.fmod(b)), ints(N, 5), ints(5, low=-5, high=0)),
    op(lambda t, a: a.div(-4, rounding_mode="trunc"), ints(N)),
    op(lambda t, a, b: a.div(b, rounding_mode="floor"), floats(N, 5), positive(5)),
    op(lambda t, a, b: (a % b, a.fmod(b)), floats(7, 5), positive(5), order=1),
    op(lambda t, a, b: a**b, positive(N, 5), floats(5)),
    op(lambda t, a: [a**p for p in (0, 1, 2, 3, 0.5, -0.5, -1, 2.5)], positive(N)),
    op(lambda t, a: (2**a, a.square()), floats(N)),
    op(lambda t, a: (a**3, a**5, 2 ** a.abs(), a**2.0), ints(N)),
    op(lambda t, a, b, c: a.addcmul(b, c, value=0.5), floats(N, 5), floats(5), floats(N, 1)),
    op(lambda t, a, b, c: a.addcdiv(b, c, value=2), floats(N, 5), floats(5), positive(N, 1)),
    op(lambda t, a, b, w: (a.lerp(b, w), a.lerp(b, 0.3)), floats(N, 5), floats(5), floats(N, 5)),
    op(lambda t, a, b: (t.maximum(a, b), t.minimum(a, b)), floats(N, 5), floats(5)),
    op(lambda t, a: t.maximum(a, a.detach()), floats(N)),
    op(lambda t, a: (a.clamp(-1, 1), a.clamp(min=0), a.clamp(max=0), a.clamp(1, -1)), floats(N)),
    op(lambda t, a, low: a.clamp(low, low + 1), floats(N, 5), floats(5)),
    op(lambda t, a: (a - a.detach()).clamp(0, 1), floats(N)),
    op(lambda t, a: (a.clamp(min=0.5), a.clamp_max(2)), ints(N)),
    op(lambda t, a, b: (a * 1).mul_(b).add_(b).div_(2).pow_(2), floats(N, 5), floats(5)),
    op(lambda t, a, b: (a / b).add_(1), floats(N, 5), positive(5)),
    op(lambda t, a: (a**0.5).add_(1), positive(N)),
    op(lambda t, a: a.mul_(a).add_(a[0].clone()), floats(3, 64, grad=False)),
    op(lambda t, a, b: a.add_(b), floats(N, 5, grad=False), floats(5)),
    op(lambda t, a, b: a.add_(b.double()), floats(N, 5, grad=False), floats(5, grad=False)),
    *map(
        on_edges,
        [
            "add",
            "mul",
            "div",
            "pow",
            "remainder",
            "fmod",
            "floor_divide",
            "maximum",
            "minimum",
            "fmax",
            "fmin",
        ],
    ),
    op(lambda t, a, b: (t.gcd(a, b), a.lcm(b)), ints(9, 5, low=-99, high=99), ints(5)),
    op(lambda t, a, b: (t.float_power(a, b), a.float_power(2)), positive(N, 5), floats(5)),
    error(lambda t, a, b: a + b, floats(3), floats(2)),
    error(lambda t, a, b: a.add_(b), ints(3), ints(2, 3)),
    error(lambda t, a: a.add_(0.5), ints(3)),
    error(lambda t, a: a.div_(2), ints(3)),
    error(lambda t, a: a.add(1, alpha=0.5), ints(3)),
    error(lambda t, a: a.expand(2, 3).add_(1), ints(3)),
    error(lambda t, a: a - a, bools(3)),
    error(lambda t, a: -a, bools(3)),
    error(lambda t, a: a // 0, ints(3)),
    error(lambda t, a: a % 0, ints(3)),
    error(lambda t, a: a**-1, ints(3)),
    error(lambda t, a: a.clamp(), floats(3)),
    error(lambda t, a: a.div(2, rounding_mode="up"), floats(3)),
    error(lambda t, a: a + a.to("meta"), floats(3)),
    error(lambda t, a: a.exp().add_(1).sum().backward(), floats(3)),
]
