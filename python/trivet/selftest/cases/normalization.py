from ..notation import N, error, floats, ints, op

ROWS, ROW = floats(N, 2, 37), floats(37)


def half(*shape, **options):
    return floats(*shape, dtype="float16", **options)


CASES = [
    op(lambda t, x, w, b: t.F.layer_norm(x, (37,), w, b), ROWS, ROW, ROW),
    op(lambda t, x, w: t.F.layer_norm(x, [2, 37], w, eps=0.1), ROWS, floats(2, 37)),
    op(lambda t, x, b: t.layer_norm(x, (37,), None, b).relu_(), ROWS, ROW),
    op(lambda t, x, w: t.F.layer_norm(x.detach(), (37,), w), ROWS, ROW),
    op(lambda t, x: t.F.layer_norm(x, x.shape[1:]), floats(2, N)),
    op(lambda t, x: t.F.layer_norm(x, (1,)), floats(3, 1, grad=False)),
    op(lambda t, x: t.F.layer_norm(x, (37,)).sum(), floats(4, 37)),
    op(lambda t, x, w: t.F.layer_norm(x, (37,), w), half(9, 37, low=-900, high=900), half(37)),
    op(lambda t, x, w: t.F.layer_norm(x, (37,), w.float()), half(9, 37), half(37)),
    op(lambda t, x, w: t.F.rms_norm(x, (37,), w), ROWS, ROW),
    op(lambda t, x: t.rms_norm(x, (2, 37), eps=0.5), ROWS),
    op(lambda t, x: t.F.rms_norm(x, (37,)), half(N, 37, low=-900, high=900)),
    op(lambda t, x: (t.F.normalize(x), t.F.normalize(x, 1, -1), t.F.normalize(x, eps=9)), ROWS),
    op(lambda t, x: t.F.normalize(x, dim=(1, 2)), ROWS),
    op(lambda t, x: t.F.local_response_norm(x, 2, 0.5), floats(N, 6, 5)),
    op(lambda t, x: t.F.local_response_norm(x, 5, 0.1, 0.5, 2), floats(N, 7, 3, 4)),
    error(lambda t, x: t.F.layer_norm(x, (2,)), ROWS),
    error(lambda t, x: t.F.layer_norm(x, ()), ROWS),
    error(lambda t, x: t.F.layer_norm(x, (1, 37)), ROW),
    error(lambda t, x, w: t.F.layer_norm(x, (37,), w), ROWS, floats(36)),
    error(lambda t, x, w: t.F.layer_norm(x, (37,), w), ROWS, half(37)),
    error(lambda t, x: t.F.rms_norm(x, (2,)), ints(2)),
    error(lambda t, x: t.F.local_response_norm(x, 2), floats(2, 3)),
    error(lambda t, x: t.F.local_response_norm(x, 0), ROWS),
]
