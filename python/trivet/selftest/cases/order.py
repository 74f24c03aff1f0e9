import math

from ..notation import N, bools, error, floats, ints, op


def special(x):
    """With NaNs, infinities and both zeros among the values. A chip that saturates can hold
    those, but not compute them."""
    whole, is_special = x.round(), (x * 3).round().remainder(2) == 0
    for value, place in (math.inf, whole > 0), (-math.inf, whole < 0), (math.nan, whole == 0):
        whole = whole.masked_fill(is_special & place, value)
    return whole


CASES = [
    op(lambda t, x: (x.max(), t.min(x)), floats(N, 4)),
    op(lambda t, x: t.cat([x, x]).max(), floats(3)),
    op(lambda t, x, y: (t.max(x, y), x.min(y), x.max(y[0])), floats(N, 4), floats(4)),
    op(lambda t, x: (x.max(1), x.min(0), t.max(x, dim=-1, keepdim=True)), floats(N, 7, 5)),
    op(lambda t, x: (x.max(0).values, x.min(1).indices), floats(3, N)),
    op(lambda t, x: (x.max(0), x.min(-1, True), x.argmax(), x.argmin(0)), floats()),
    op(lambda t, x: (x.max(1), x.min(0), x.argmax(), x.argmin(1)), ints(N, 300, dtype="int8")),
    op(lambda t, x: (x.max(1), x.min(0), x.max()), bools(N, 3)),
    op(lambda t, x: (x.max(1), x.argmin(0)), floats(N, 9, dtype="bfloat16")),
    op(lambda t, x: (x.max(1), x.argmin(1), x.min()), ints(3, N, low=2**62, high=2**62 + 9)),
    op(lambda t, x: (special(x).max(1), special(x).min(1)), floats(N, 4, grad=False)),
    op(lambda t, x: (x.argmax(), x.argmin(keepdim=True), t.argmax(x, 1, True)), floats(N, 3, 4)),
    op(lambda t, x: (x.sort(stable=True), x.sort(dim=0, stable=True)), floats(N, 7)),
    op(lambda t, x: t.sort(x, dim=1, descending=True, stable=True), floats(2, N, 3)),
    op(lambda t, x: (x.sort(0, True), x.msort(), x.argsort()), floats(9, 4)),
    op(lambda t, x: (x.sort(), x.argsort(), x.topk(1)), floats()),
    op(lambda t, x: x.sort(stable=True, descending=True), ints(3, N, dtype="int32")),
    op(lambda t, x: x.sort(stable=True), ints(N, low=-(2**63), high=2**63 - 1)),
    op(lambda t, x: x.sort(stable=True), floats(N, 40, dtype="float16")),
    op(lambda t, x: [x.sort(dim=0, descending=d, stable=True) for d in (False, True)], bools(N, 3)),
    op(lambda t, x: special(x).sort(stable=True), floats(2, N, grad=False)),
    op(lambda t, x: special(x).argsort(descending=True, stable=True), floats(2, N, grad=False)),
    op(lambda t, x: (x.topk(3), x.topk(0), t.topk(x, 9, largest=False)), floats(N, 9)),
    op(lambda t, x: (x.topk(5, 0), x.topk(k=20, dim=0, largest=False)), floats(3000, 3)),
    op(lambda t, x: x.sort()[0].topk(40), floats(2, 2000, dtype="float64")),
    op(lambda t, x: [special(x).topk(9, 0, d)[0] for d in (False, True)], floats(900, grad=False)),
    error(lambda t, x: x.max(), floats(0, 2)),
    error(lambda t, x: x.max(0), floats(0, 2)),
    error(lambda t, x: x.min(2), floats(3, 2)),
    error(lambda t, x: x.argmax(), floats(0)),
    error(lambda t, x: x.argmax(), bools(2)),
    error(lambda t, x: x.max(0), floats(2, dtype="complex64")),
    error(lambda t, x: x.sort(), floats(2, dtype="complex64")),
    error(lambda t, x: x.sort(1), floats(2)),
    error(lambda t, x: x.topk(3), floats(2)),
    error(lambda t, x: x.topk(-1), floats(2)),
]
