from ..notation import N, error, floats, ints, op


def channels_last(t, x):
    return x.contiguous(memory_format=t.channels_last)


CASES = [
    op(lambda t, x: t.F.unfold(x, 3), floats(3, 2, 5, 6)),
    op(lambda t, x: t.F.unfold(x, (2, 3), (2, 1), (1, 2), (2, 3)), floats(N, 2, 5, 6)),
    op(lambda t, x: t.F.unfold(x, 2, stride=2), floats(2, 5, 6)),
    op(lambda t, x: t.F.fold(x, (5, 6), 3), floats(3, 18, 12)),
    op(lambda t, x: t.F.fold(x, (5, 6), (2, 3), (2, 1), (1, 2), (2, 3)), floats(N, 12, 9)),
    op(lambda t, x: t.F.fold(x, 4, 2, stride=2), floats(8, 4)),
    op(lambda t, x: t.F.pixel_shuffle(x, 2), floats(N, 8, 3, 4)),
    op(lambda t, x: t.F.pixel_shuffle(x, 3), ints(9, 3, 4)),
    op(lambda t, x: t.F.pixel_shuffle(x, 1), floats(2, 3, 2, 3, 4)),
    op(lambda t, x: t.F.pixel_shuffle(channels_last(t, x), 2), floats(3, 8, 3, 4)),
    op(lambda t, x: t.F.pixel_unshuffle(x, 2), floats(N, 3, 4, 6)),
    op(lambda t, x: t.F.pixel_unshuffle(channels_last(t, x), 2), floats(3, 3, 4, 6)),
    op(lambda t, x: t.F.channel_shuffle(x, 2), floats(3, 6, 2, 3)),
    error(lambda t, x: t.F.unfold(x, 9), floats(1, 2, 5, 6)),
    error(lambda t, x: t.F.unfold(x, 2, stride=0), floats(1, 2, 5, 6)),
    error(lambda t, x: t.F.unfold(x, 2), ints(1, 2, 5, 6)),
    error(lambda t, x: t.F.fold(x, 4, 2), floats(1, 8, 4)),
    error(lambda t, x: t.F.fold(x, 4, 2), floats(1, 7, 9)),
    error(lambda t, x: t.F.pixel_shuffle(x, 2), floats(1, 6, 2, 2)),
    error(lambda t, x: t.F.pixel_shuffle(x, 0), floats(1, 6, 2, 2)),
    error(lambda t, x: t.F.pixel_unshuffle(x, 2), floats(1, 6, 3, 2)),
    error(lambda t, x: t.F.channel_shuffle(x, 4), floats(1, 6, 3, 2)),
]
