import math

from ..notation import N, bools, error, floats, ints, op
from ._layer_forms import convolved, last

SIGNAL, IMAGE, VOLUME = floats(N, 5, 17), floats(N, 13, 9, 8), floats(N, 3, 5, 6, 7)


def holes(x, mask, value):
    return x.masked_fill(mask, value)


def coarse(x):
    """Values that a chip's float16 products keep, so that their order is the same everywhere."""
    return x.detach().half().to(x.dtype) + (x - x.detach())


CASES = [
    op(lambda t, x: t.F.max_pool1d(x, 3, 2, 1, return_indices=True), SIGNAL),
    op(lambda t, x: t.F.max_pool1d(x, 2, dilation=3, ceil_mode=True), SIGNAL),
    op(lambda t, x: (t.F.max_pool1d(x.mT, 2), t.F.max_pool1d(x.detach().mT, 2)), SIGNAL),
    op(lambda t, x: t.F.max_pool2d(x, 2), IMAGE),
    op(lambda t, x: t.F.max_pool2d(x, (3, 2), (2, 1), 1, (1, 2), True, True), IMAGE),
    op(lambda t, x: t.F.max_pool2d(last(t, x), 3, 2, 1), floats(N, 45, 7, 6)),
    op(lambda t, x: t.F.max_pool2d(last(t, x), 3, 2, 1), floats(1, 45, N, 60)),
    op(lambda t, x: t.F.max_pool2d(convolved(t, coarse(x)), 3, 2, 1, return_indices=True), IMAGE),
    op(lambda t, x: t.max_pool2d(x, [2], []), floats(3, 40, 40)),
    op(lambda t, x: t.F.max_pool2d(x, 2, return_indices=True), ints(N, 9, 4, 4, dtype="int8")),
    op(lambda t, x: t.F.max_pool2d(x.round(), 3, 1, 1, return_indices=True), IMAGE),
    op(lambda t, x: t.F.max_pool2d(x, 2), floats(N, 9, 4, 4, dtype="float16")),
    op(lambda t, x, m: t.F.max_pool1d(holes(x, m, math.nan), 2), SIGNAL, bools(5, 17)),
    op(lambda t, x: t.F.max_pool2d(x - math.inf, 3, 2, 1, return_indices=True), IMAGE),
    op(lambda t, x: t.F.max_pool3d(x, 2, ceil_mode=True, return_indices=True), VOLUME),
    op(lambda t, x: t.F.max_pool3d(last(t, x), (1, 2, 3), 2, (0, 1, 1)), VOLUME),
    op(lambda t, x: t.F.avg_pool1d(x, 4, 3, 2, True, False), SIGNAL),
    op(lambda t, x: t.F.avg_pool1d(x.mT, 2), SIGNAL),
    op(lambda t, x: t.F.avg_pool2d(x, 2), IMAGE),
    op(lambda t, x: t.F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), IMAGE),
    op(lambda t, x: t.F.avg_pool2d(last(t, x), 3, 1, 1, count_include_pad=False), IMAGE),
    op(lambda t, x: t.F.avg_pool2d(convolved(t, x), (2, 3), divisor_override=5), IMAGE),
    op(lambda t, x: t.F.avg_pool2d(x, 3, 2, ceil_mode=True), floats(N, 2, 2)),
    op(lambda t, x: t.F.avg_pool2d(x, 2, padding=1), ints(N, 9, 4, 4)),
    op(lambda t, x: t.F.avg_pool2d(x, 2), floats(N, 9, 4, 4, dtype="bfloat16")),
    op(lambda t, x: t.F.avg_pool3d(x, 3, 2, 1, True), VOLUME),
    op(lambda t, x: t.F.avg_pool3d(last(t, x), 2), VOLUME),
    op(lambda t, x: t.F.lp_pool1d(x, 2, 3, ceil_mode=True), SIGNAL),
    op(lambda t, x: (t.F.lp_pool2d(x[:, 0], 2, (2, 3)), t.F.lp_pool3d(x.abs(), 3, 2)), VOLUME),
    op(lambda t, x: t.F.lp_pool1d(x * (x > 1), 2, 2), SIGNAL, order=1),
    op(lambda t, x: [t.F.lp_pool1d(x, p, 2, 1) for p in (t.inf, -t.inf)], SIGNAL, order=1),
    op(lambda t, x: [t.F.adaptive_avg_pool1d(x, size) for size in (1, 5, 20)], SIGNAL),
    op(lambda t, x: [t.F.adaptive_avg_pool2d(x, size) for size in (1, 4, (11, None))], IMAGE),
    op(lambda t, x: [t.F.adaptive_avg_pool2d(last(t, x), size) for size in (1, 3)], IMAGE),
    op(lambda t, x: t.F.adaptive_avg_pool2d(convolved(t, x), (1, 1)), IMAGE),
    op(lambda t, x: [t.F.adaptive_avg_pool3d(x, size) for size in (1, (2, 4, 3))], VOLUME),
    op(lambda t, x: t.F.adaptive_avg_pool2d(x, 0), floats(2, 3, 3, grad=False)),
    op(lambda t, x: t.F.adaptive_max_pool1d(x, 5, return_indices=True), SIGNAL),
    op(lambda t, x: [t.F.adaptive_max_pool2d(x, size, True) for size in (1, (4, 11))], IMAGE),
    op(lambda t, x: t.F.adaptive_max_pool3d(x, 3), VOLUME),
    op(
        lambda t, x, u: t.F.fractional_max_pool2d(x, 2, (3, 4), None, True, u),
        floats(2, 3, 7, 9),
        floats(2, 3, 2, low=0, high=1, grad=False),
    ),
    error(lambda t, x: t.F.max_pool2d(x, 2), floats(4, 4)),
    error(lambda t, x: t.F.max_pool2d(x, 2), floats(1, 0, 4, 4)),
    error(lambda t, x: t.F.max_pool2d(x, 2), bools(1, 4, 4)),
    error(lambda t, x: t.F.max_pool2d(x, 10), IMAGE),
    error(lambda t, x: t.F.max_pool2d(x, 2, 0), IMAGE),
    error(lambda t, x: t.F.max_pool2d(x, 2, padding=2), IMAGE),
    error(lambda t, x: t.F.max_pool2d(x, 2, dilation=0), IMAGE),
    error(lambda t, x: t.F.max_pool2d(x, (2, 2, 2)), IMAGE),
    error(lambda t, x: t.F.max_pool2d(x, 2**40, padding=2**39), IMAGE),
    error(lambda t, x: t.F.avg_pool2d(x, -1), IMAGE),
    error(lambda t, x: t.F.avg_pool2d(x, 2, divisor_override=0), IMAGE),
    error(lambda t, x: t.F.avg_pool2d(x, 2), ints(1, 4, 4, dtype="int32")),
    error(lambda t, x: t.F.adaptive_avg_pool2d(x, -1), IMAGE),
    error(lambda t, x: t.F.adaptive_avg_pool2d(x, 2), floats(1, 0, 4)),
    error(lambda t, x: t.F.adaptive_max_pool2d(x, 2), ints(1, 4, 4)),
]
