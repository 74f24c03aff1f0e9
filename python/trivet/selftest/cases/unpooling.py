from ..notation import N, error, floats, indices, op

LINE, IMAGE, VOLUME = floats(N, 2, 7), floats(N, 2, 5, 6), floats(2, 4, 4, 6)

CASES = [
    op(lambda t, x: t.F.max_unpool1d(*t.F.max_pool1d_with_indices(x, 2), 2), LINE),
    op(lambda t, x: t.F.max_unpool2d(*t.F.max_pool2d_with_indices(x, 2), 2, 2, 0, x.shape), IMAGE),
    op(lambda t, x: t.F.max_unpool3d(*t.F.max_pool3d_with_indices(x, 2), 2), VOLUME),
    error(lambda t, x, i: t.F.max_unpool2d(x, i, 2), IMAGE, indices(3, 2, 5, 5, bound=9)),
    error(lambda t, x, i: t.F.max_unpool1d(x, i + 99, 2), LINE, indices(3, 2, 7, bound=9)),
    error(lambda t, x, i: t.F.max_unpool1d(x, i, 2, 2, 0, [20]), LINE, indices(3, 2, 7, bound=9)),
]
