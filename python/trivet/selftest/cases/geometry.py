import math

from ..notation import N, error, floats, ints, op

EXACT = "donot_use_mm_for_euclid_dist"

CASES = [
    op(lambda t, a, b: t.cross(a, b, dim=-1), floats(N, 3), floats(1, 3)),
    op(lambda t, a, b: a.cross(b), ints(2, 3, 3), ints(2, 3, 3)),
    op(lambda t, a, b: t.cdist(a, b), floats(4, 5), floats(6, 5), order=1),
    op(lambda t, a, b: t.cdist(a, b), floats(2, 30, 5), floats(1, 6, 5)),
    op(lambda t, a, b: t.cdist(a, b, compute_mode=EXACT), floats(N, 5), floats(6, 5), order=1),
    op(lambda t, a: t.cdist(a, a), floats(4, 5), order=1),
    op(lambda t, a, b: t.cdist(a, b, p=1), floats(2, 1, 4, 5), floats(3, 6, 5), order=1),
    op(lambda t, a, b: t.cdist(a, b, p=3), floats(4, 5), floats(6, 5), order=1),
    op(lambda t, a, b: t.cdist(a, b, p=math.inf), floats(4, 5), floats(6, 5), order=1),
    op(lambda t, x: (t.pdist(x), t.F.pdist(x, 1)), floats(4, 5), order=1),
    error(lambda t, a: t.cross(a, a), floats(2, 4)),
    error(lambda t, a: t.cross(a, a, dim=0), floats(2, 3)),
    error(lambda t, a: t.cross(a, a, dim=2), floats(2, 3)),
    error(lambda t, a: t.cross(a, a[0], dim=-1), floats(2, 3)),
    error(lambda t, a: t.cdist(a, a[0]), floats(2, 3)),
    error(lambda t, a: t.cdist(a, a.t()), floats(2, 3)),
    error(lambda t, a: t.cdist(a, a, p=-1), floats(2, 3)),
    error(lambda t, a: t.cdist(a, a, compute_mode="fast"), floats(2, 3)),
    error(lambda t, a: t.cdist(a, a), ints(2, 3)),
]
