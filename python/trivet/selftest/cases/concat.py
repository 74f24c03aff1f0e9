from ..notation import N, bools, error, floats, ints, op


def image(t, x):
    return x.contiguous(memory_format=t.channels_last)


def joined_features(t, x, weight):
    """A convolution's result is channels-last behind its strides, and a join may be too."""
    y = t.F.conv2d(x.contiguous(), weight.flatten().view(weight.shape))
    return [t.cat([y, x.contiguous(), y], 1), *(t.stack([y, -y], dim) for dim in range(3))]


CASES = [
    op(lambda t, a, b: t.cat([a, b]), floats(N, 4), floats(2, 4)),
    op(lambda t, a, b: t.cat((a, b, a), dim=1), floats(N, 2, 5), floats(N, 3, 5)),
    op(lambda t, a, b: t.concat([a, b], -1), floats(3, N), floats(3, 1)),
    op(lambda t, a, b: t.concatenate([a[:, 1:], b.expand(4, -1)], 1), floats(4, N), floats(1, 3)),
    op(lambda t, a, b, c: t.cat([a, b, c]), ints(N), floats(2, dtype="float16"), bools(3)),
    op(lambda t, a, b: t.cat([a, b], 1), floats(2, N, dtype="complex64"), floats(2, 3)),
    op(lambda t, a, b: t.cat([a, b, a], 1), floats(0, dtype="float64"), floats(2, N)),
    op(lambda t, a: t.cat([a, a], 3), floats(0)),
    op(lambda t, a, b: t.cat([a, b], 1), floats(2, 0, 3), floats(2, 1, 3)),
    op(lambda t, a: t.cat([image(t, a), image(t, a[:, 1:])], 1), floats(N, 3, 4, 5)),
    op(lambda t, a: t.cat([image(t, a), image(t, a)], 2), floats(N, 3, 4, 5)),
    op(lambda t, a: t.cat([image(t, a), a.contiguous()]), floats(2, 3, 4, 5)),
    op(lambda t, a, w: joined_features(t, a, w), floats(N, 3, 4, 5), floats(2, 3, 1, 1)),
    op(lambda t, a: t.cat(a.split(1, 1)[::-1], 1), floats(3, 300, 2)),
    op(lambda t, a, b: t.stack([a, b, a]), floats(N, 4), floats(N, 4)),
    op(lambda t, a, b: t.stack([a, b], 1), floats(N, 4), ints(N, 4)),
    op(lambda t, a: t.stack([a, a + 1, a], -1), ints(N, 4, dtype="int16")),
    op(lambda t, a: t.stack([a, a], dim=-1), floats(N, dtype="complex64")),
    op(lambda t, a, b: t.stack([a, b]), floats(), floats()),
    op(lambda t, a: [t.stack([image(t, a)] * 2, d) for d in range(5)], floats(2, 3, 4, 5)),
    op(lambda t, a: t.stack(a.unbind(1), 2), floats(2, 300, 3)),
    op(lambda t, a, b: (t.hstack([a, b[0]]), t.hstack([b, b])), floats(), floats(2, N)),
    op(lambda t, a, b: (t.vstack([a, b]), t.row_stack([a, a])), floats(N), floats(2, N)),
    op(lambda t, a, b: (t.dstack([a, a]), t.dstack([b, b])), floats(N), floats(2, N)),
    op(lambda t, a, b: t.column_stack([a, b]), floats(N), floats(N, 2)),
    op(lambda t, a: (t.atleast_1d(a), t.atleast_2d(a), t.atleast_3d(a)), floats()),
    op(lambda t, a, b: (t.atleast_1d(a, b), t.atleast_3d([a, b])), floats(N), floats(2, 3)),
    error(lambda t: t.cat([])),
    error(lambda t: t.stack([])),
    error(lambda t: t.hstack([])),
    error(lambda t, a: t.cat([a, a]), floats()),
    error(lambda t, a: t.cat([a, a], 2), floats(2, 3)),
    error(lambda t, a, b: t.cat([a, b]), floats(2, 3), floats(2)),
    error(lambda t, a, b: t.cat([a, b]), floats(0, 4), floats(2, 3)),
    error(lambda t, a: t.cat([a, a.to("meta")]), floats(2)),
    error(lambda t, a, b: t.stack([a, b]), floats(2), floats(0)),
    error(lambda t, a: t.stack([a, a], 2), floats(2)),
]
