from ..notation import N, error, floats, ints, op, positive
from ._layer_forms import convolved, last

IMAGE, CHANNELS = floats(N, 6, 5, 4), floats(6)
AFFINE = (IMAGE, CHANNELS, CHANNELS)
RUNNING = (floats(6, grad=False), positive(6, grad=False))


def train(t, x, *parameters):
    return t.F.batch_norm(x, None, None, *parameters, training=True)


CASES = [
    op(lambda t, x, w, b, m, v: t.F.batch_norm(x, m, v, w, b, True, 0.3), *AFFINE, *RUNNING),
    op(lambda t, x, w, b, m, v: t.F.batch_norm(x, m, v, w, b), *AFFINE, *RUNNING),
    op(lambda t, x, m, v: t.F.batch_norm(x, m, v, eps=0), IMAGE, *RUNNING),
    op(lambda t, x, w: train(t, x, w), floats(N, 6), CHANNELS),
    op(lambda t, x, w, b: train(t, x.detach(), w, b), floats(2, 6, N), CHANNELS, CHANNELS),
    op(lambda t, x: train(t, x), floats(1, 3, N, 2, 3)),
    op(lambda t, x, w, b: train(t, last(t, x), w, b), *AFFINE),
    op(lambda t, x, w, b: train(t, convolved(t, x), w, b).flatten(1), *AFFINE),
    op(lambda t, x, w, b: train(t, x, w, b).add_(1).mul_(2), *AFFINE),
    op(lambda t, x, w: train(t, x, w.float()), floats(4, 6, 9, dtype="float16"), CHANNELS, order=0),
    op(lambda t, x, w, b: t.F.instance_norm(x, weight=w, bias=b), *AFFINE),
    op(lambda t, x, m, v: t.F.instance_norm(last(t, x), m, v), floats(3, 6, 5, 4), *RUNNING),
    op(lambda t, x, w, b, m, v: t.F.instance_norm(x, m, v, w, b, False), *AFFINE, *RUNNING),
    op(lambda t, x, w, b: [t.F.group_norm(x, groups, w, b) for groups in (1, 2, 6)], *AFFINE),
    op(lambda t, x, w, b: t.F.group_norm(last(t, x), 3, w, b, 0.1), *AFFINE),
    op(lambda t, x, w, b: t.group_norm(convolved(t, x), 3, w, b), *AFFINE),
    op(lambda t, x: t.F.group_norm(x, 2), floats(N, 16)),
    error(lambda t, x: train(t, x), floats(1, 3)),
    error(lambda t, x: train(t, x), ints(2, 3)),
    error(lambda t, x, w: train(t, x, w), IMAGE, floats(5)),
    error(lambda t, x, w: train(t, x, w), IMAGE, floats(6, dtype="float64")),
    error(lambda t, x: t.F.batch_norm(x, None, None), IMAGE),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, None, training=True), IMAGE, *RUNNING),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v), floats(2, 5), *RUNNING),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v), *AFFINE),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v, eps=-1), IMAGE, *RUNNING),
    error(lambda t, x: t.F.instance_norm(x), floats(2, 3, 1)),
    error(lambda t, x: t.F.instance_norm(x, use_input_stats=False), IMAGE),
    error(lambda t, x: t.F.group_norm(x, 4), IMAGE),
    error(lambda t, x: t.F.group_norm(x, -2), IMAGE),
    error(lambda t, x: t.F.group_norm(x, 2), CHANNELS),
    error(lambda t, x: t.F.group_norm(x, 6), floats(1, 6)),
]
