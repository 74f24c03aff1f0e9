from ..notation import N, bools, error, floats, ints, op


def last(t, x):
    return x.contiguous(memory_format=t.channels_last)


IMAGE, FILTERS, TRANSPOSED = floats(2, 4, 7, 6), floats(6, 4, 3, 2), floats(4, 3, 3, 2)
VOLUME, CUBES = floats(N, 2, 4, 5, 3), floats(2, 2, 2, 3, 1)

CASES = [
    op(lambda t, *x: t.F.conv1d(*x, 2, 1), floats(N, 3, 9), floats(4, 3, 3), floats(4)),
    op(lambda t, *x: t.F.conv1d(*x), floats(5, 2, 11), floats(8, 2, 11)),
    op(lambda t, *x: t.conv1d(*x, padding="same", dilation=3), floats(3, 9), floats(4, 3, 2)),
    op(lambda t, x: t.F.conv1d(x, x[..., :2], x[:, 0, 0]), floats(2, 3, 5, dtype="complex64")),
    op(lambda t, *x: t.F.conv2d(*x), floats(N, 4, 7, 6), FILTERS, floats(6)),
    op(lambda t, *x: t.F.conv2d(*x, None, (2, 1), (1, 3), (1, 2)), IMAGE, FILTERS),
    op(lambda t, *x: t.F.conv2d(*x, stride=[4]), IMAGE, FILTERS),
    op(lambda t, *x: t.F.conv2d(*x, padding="same"), IMAGE, FILTERS),
    op(lambda t, *x: t.F.conv2d(*x, stride=2, padding="valid"), IMAGE, FILTERS),
    op(lambda t, *x: t.F.conv2d(*x, stride=2), IMAGE, floats(5, 4, 1, 1)),
    op(lambda t, *x: t.F.conv2d(*x, groups=2), IMAGE, floats(6, 2, 3, 2), floats(6)),
    op(lambda t, *x: t.F.conv2d(*x, padding=1, groups=4), IMAGE, floats(8, 1, 3, 3)),
    op(lambda t, *x: t.F.conv2d(*x, padding=2), floats(0, 4, 0, 6), FILTERS),
    op(lambda t, *x: t.F.conv2d(*x), ints(2, 3, 5, 5), ints(4, 3, 2, 2), ints(4)),
    op(lambda t, *x: t.F.conv2d(*x).view(2, -1), IMAGE, FILTERS),
    op(lambda t, x, w: t.F.conv2d(x[0], w), IMAGE, FILTERS),
    op(lambda t, x, w: t.F.conv2d(last(t, x), w), IMAGE, FILTERS),
    op(lambda t, x, w: t.F.conv2d(x, last(t, w)), IMAGE, FILTERS),
    op(lambda t, x, w: t.F.conv2d(x.expand(2, 4, 7, 6), w), floats(1, 1, 7, 1), FILTERS),
    op(lambda t, x: t.F.conv2d(x, x[..., :3, :2]), floats(2, 4, 7, 6, dtype="bfloat16")),
    op(lambda t, *x: t.F.conv3d(*x, (1, 2, 1), 1), VOLUME, CUBES, floats(2)),
    op(lambda t, *x: t.F.conv3d(*x, padding="same", groups=2), floats(4, 4, 5, 3), CUBES),
    op(lambda t, *x: t.F.conv_transpose1d(*x, None, 3, 1, 2), floats(N, 3, 5), floats(3, 4, 2)),
    op(lambda t, *x: t.F.conv_transpose2d(*x, 2, 1), floats(N, 6, 4, 5), FILTERS, floats(4)),
    op(lambda t, *x: t.F.conv_transpose2d(*x, None, 2, 0, (1, 0), 2), IMAGE, TRANSPOSED),
    op(lambda t, *x: t.F.conv_transpose2d(*x, output_padding=1, dilation=2), IMAGE, TRANSPOSED),
    op(lambda t, x, w: t.F.conv_transpose2d(last(t, x), w), IMAGE, TRANSPOSED),
    op(lambda t, *x: t.F.conv_transpose3d(*x, stride=2), floats(2, 3, 2, 3), CUBES),
    op(lambda t, *x: t.convolution(*x, None, [2], [1], [1], False, [0], 1), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x[0, 0], w), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x, w[0]), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x[:, :3], w), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x[:, :, :2], w), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x[:, :, :0], w, padding=2), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x, w[:0]), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x, w[:, :, :0]), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x, w[:, :1], groups=4), IMAGE, FILTERS),
    error(lambda t, x, w: t.F.conv2d(x.double(), w), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, groups=0), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, stride=0), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, stride=(1, 1, 1)), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, padding=-1), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, padding=2**62), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, dilation=0), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, padding="full"), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x, stride=2, padding="same"), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv2d(*x), IMAGE, FILTERS, floats(5)),
    error(lambda t, x: t.F.conv2d(x, x), bools(2, 2, 2, 2)),
    error(lambda t, *x: t.F.conv_transpose2d(*x), IMAGE, FILTERS),
    error(lambda t, *x: t.F.conv_transpose2d(*x, output_padding=1), IMAGE, TRANSPOSED),
    error(lambda t, *x: t.F.conv_transpose2d(*x, padding=6), IMAGE, TRANSPOSED),
]
