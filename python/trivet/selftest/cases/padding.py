from ..notation import N, bools, error, floats, ints, op


def channels_last(t, x):
    return x.contiguous(memory_format=t.channels_last)


CASES = [
    op(lambda t, x: t.F.pad(x, (1, 2)), floats(3, 5)),
    op(lambda t, x: t.F.pad(x, (2, -1, -1, 3, 0, 1), value=1.5), floats(N, 4, 5)),
    op(lambda t, x: t.F.pad(x, (-1, -2)), floats(3, 4, 5)),
    op(lambda t, x: t.F.pad(x, (-5, 2)), floats(3, 5)),
    op(lambda t, x: t.F.pad(x, ()), floats()),
    op(lambda t, x: t.F.pad(channels_last(t, x), (1, 1, 2, 0)), floats(3, 3, 4, 5)),
    op(lambda t, x: t.F.pad(x, (1, 1), value=2.7), ints(3, 2)),
    op(lambda t, x: t.F.pad(x, (0, 1), value=True), bools(3, 2)),
    op(lambda t, x: t.F.pad(x, (1, 0), value=float("-inf")), floats(3, 2, dtype="float16")),
    op(lambda t, x: t.F.pad(x, (1, 2), value=3), floats(3, 2, dtype="complex64")),
    op(lambda t, x: t.constant_pad_nd(x, (1, 2), 3), floats(3, 2)),
    op(lambda t, x: t.F.pad(x, (4, 1), "reflect"), floats(3, 2, 5)),
    op(lambda t, x: t.F.pad(x, (-2, 4), "reflect"), floats(2, 5)),
    op(lambda t, x: t.F.pad(x, (1, 2, 3, 0), "reflect"), floats(N, 2, 4, 5)),
    op(lambda t, x: t.F.pad(x, (1, 2, 3, 0), "reflect"), floats(2, 4, 5, dtype="complex64")),
    op(lambda t, x: t.F.pad(x, (1, 2, 0, 0, 2, 1), "reflect"), floats(3, 2, 3, 4, 5)),
    op(lambda t, x: t.F.pad(x, (0, 0), "reflect"), floats(3, 2, 5)),
    op(lambda t, x: t.F.pad(channels_last(t, x), (1, 1, 1, 1), "reflect"), floats(N, 3, 4, 5)),
    op(lambda t, x: t.F.pad(x, (7, -2), "replicate"), floats(3, 2, 5)),
    op(lambda t, x: t.F.pad(x, (1, 2, 3, 4), "replicate"), ints(3, 2, 4, 5)),
    op(lambda t, x: t.F.pad(x, (1, 2, 3, 4, 0, 1), "replicate"), floats(2, 3, 4, 5)),
    op(lambda t, x: t.F.pad(x, (5, 2), "circular"), floats(N, 2, 5)),
    op(lambda t, x: t.F.pad(x, (-2, 2, 1, -1), "circular"), floats(3, 2, 4, 5)),
    op(lambda t, x: t.F.pad(channels_last(t, x), (1, 1, 1, 1), "circular"), floats(3, 3, 4, 5)),
    op(lambda t, x: t.F.pad(x.to("meta"), (1, 1), "reflect").shape, floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (1,)), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (1,) * 6), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (-6, 4)), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (2**62, 2**62)), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (1, 1), value=300), ints(2, dtype="int8")),
    error(lambda t, x: t.F.pad(x, (1, 1), "wrap"), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (1, 1), "reflect"), floats(2, 3, 4, 5)),
    error(lambda t, x: t.F.pad(x, (1, 1), "reflect", 2.0), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (5, 1), "reflect"), floats(2, 5)),
    error(lambda t, x: t.F.pad(x, (1, 1), "replicate"), floats(2, 3, 0)),
    error(lambda t, x: t.F.pad(x, (6, 0), "circular"), floats(1, 2, 5)),
]
