from ..notation import N, bools, error, floats, indices, ints, op


def put(x, key, value):
    """A copy of `x`, laid out alike, after `x[key] = value`."""
    y = x.clone()
    y[key] = value
    return y


def put_through_view(x, i, value):
    y = x * 2
    y.t()[1:][i] = value
    y[0][1:] += 1
    y[:, i] *= 3
    return y


S = slice
ALL = S(None)

CASES = [
    op(lambda t, x: (x[1], x[-1], x[1, 2], x[:, 0], x[..., -2]), floats(3, N)),
    op(lambda t, x: (x[:], x[...], x[()], x[None], x[..., None], x[:, None, 1:]), floats(3, N)),
    op(lambda t, x: (x[1:], x[:-1, ::2], x[5:9], x[-9:2], x[2:1], x[:: 2**40]), floats(3, N)),
    op(lambda t, x: (x[...], x[None], x[()], x[True], x[False]), floats()),
    op(lambda t, x: (x[True], x[False], x[:, True, 1], x[True, [0, 1]]), floats(3, 4)),
    op(lambda t, x: (x[t.tensor(1)], x[t.tensor(True)], x[:, t.tensor(2).short()]), floats(3, 4)),
    op(
        lambda t, x: (x[[2, 0, 2]], x[[0, 1], [1, -1]], x[:, []], x[[True, False, True]]),
        floats(3, 4),
    ),
    op(lambda t, x, i: x[i], floats(6, 40), ints(N, 40, low=-6, high=6)),
    op(lambda t, x, i: x[i], floats(900, 70), indices(N, 50, bound=900, dtype="int32")),
    op(lambda t, x, i: x[:, i], floats(N, 6), indices(2, 4, bound=6)),
    op(lambda t, x, i: x[None, i], floats(4, 4), indices(3, bound=4)),
    op(lambda t, x, i: x[..., i, :], floats(2, N, 6, 3, dtype="complex64"), indices(4, bound=6)),
    op(lambda t, x, i, j: x[i, j], floats(40, 50), indices(N, 1, bound=40), indices(4, bound=50)),
    op(
        lambda t, x, i: (x[i, :, i], x[:, i, i], x[i, None, i]),
        floats(4, 5, 6),
        indices(3, bound=4),
    ),
    op(
        lambda t, x, i: (x[0, :, i], x[i, :, 0], x[1:, i, ::2]),
        floats(4, 5, 6),
        indices(3, bound=4),
    ),
    op(lambda t, x, i: x[:, i, ..., i, :], floats(3, 4, 5, 6), indices(2, bound=4)),
    op(lambda t, x: x.contiguous(memory_format=t.channels_last)[[1, 0]], floats(2, 3, 4, 5)),
    op(lambda t, x, i: x[i], ints(5, 3, dtype="uint8"), indices(N, bound=5)),
    op(lambda t, x, i: x[i], floats(5, 3, dtype="bfloat16"), indices(4, bound=5)),
    op(lambda t, x, m: x[m], floats(N, 5), bools(N, 5)),
    op(lambda t, x, m: (x[m], x[m.byte()], x[m, 1:]), floats(N, 5), bools(N)),
    op(lambda t, x, m: (x[:, m], x[..., m[0], :]), floats(2, N, 4, 3), bools(N, 4)),
    op(lambda t, x, m: x[m, [1]], floats(4, 5, 3), bools(4, 5)),
    op(lambda t, x: x.to("meta")[t.tensor([0, 1]).cpu(), 1:].shape, floats(3, 4)),
    op(lambda t, x, v: put(x, 1, v), floats(3, N), floats(N)),
    op(lambda t, x, v: put(x, (ALL, S(1, None, 2)), v), floats(N, 5), floats(1, 1, 2)),
    op(lambda t, x, v: put(x, (..., None, 0), v), floats(N, 5), ints()),
    op(lambda t, x: (put(x, ..., 2), put(x, (0, 1), True), put(x, None, 0.5)), floats(3, 4)),
    op(lambda t, x: (put(x, True, 2), put(x, False, 2), put(x, [0, 2], 2.7)), ints(3, 4)),
    op(lambda t, x, v: put(x, t.randperm(len(x)), v), floats(N, 4), floats(N, 4)),
    op(lambda t, x, v: put(x, (ALL, [3, -4]), v), floats(N, 4), floats(2)),
    op(lambda t, x, v: put(x, ([0, 2], ALL, [1, 1]), v), floats(3, N, 2), floats(1, 1, 2, 1)),
    op(lambda t, x, v: put(x, [1, 1, 0, 1], v), floats(3, 2), floats(4, 2)),
    op(
        lambda t, x, v: put(x, [2, 0], v),
        floats(3, dtype="complex64"),
        floats(2, dtype="complex64"),
    ),
    op(lambda t, x, m: (put(x, m, 0), put(x, m[:, 0], -1.5)), floats(N, 4), bools(N, 4)),
    op(lambda t, x, m, v: put(x, (ALL, m), v), floats(2, N, 3), bools(N), ints()),
    op(lambda t, x, m, v: put(x, m, v[m]), floats(N, 4), bools(N, 4), floats(N, 4)),
    op(lambda t, x, m, v: put(x, m, v), floats(N, 4, 2), bools(N, 4), floats(2)),
    op(lambda t, x: (put(x, x > 0, -1e9), put(x, [0], -1e9)), floats(4, dtype="float16")),
    op(lambda t, x, v: put_through_view(x, t.tensor([2, 0]), v), floats(N, 4), floats(2, N)),
    op(
        lambda t, x, i, v: x.index_put((i,), v, True),
        floats(50, 3),
        indices(N, bound=50),
        floats(3),
    ),
    op(lambda t, x, i: x.index_put_((i, i), i, accumulate=True), ints(5, 5), indices(N, bound=5)),
    op(lambda t, x, m, v: t.index_put(x, [m], v, True), floats(N, 3), bools(N, 3), floats()),
    error(lambda t, x: x[3], floats(3, 4)),
    error(lambda t, x: x[0], floats()),
    error(lambda t, x: x[:], floats()),
    error(lambda t, x: x[1, 1, 1], floats(3, 4)),
    error(lambda t, x: x[::-1], floats(3)),
    error(lambda t, x: x[[0, 3]], floats(3, 4)),
    error(lambda t, x: x[:, [-5]], floats(3, 4)),
    error(lambda t, x: x[[-(2**63)]], floats(3)),
    error(lambda t, x: x[[0]], floats(0, 4)),
    error(lambda t, x: x[[0]], floats(0, 0)),
    error(lambda t, x: x[[0, 1], [0, 1, 2]], floats(3, 4)),
    error(lambda t, x, i: x[i], floats(3), floats(2)),
    error(lambda t, x, m: x[m], floats(3, 4), bools(4)),
    error(lambda t, x, m: x[m], floats(3), bools(3, 1)),
    error(lambda t, x: put(x, [3], 1), floats(3)),
    error(lambda t, x: put(x, [0], 1), floats(0)),
    error(lambda t, x: put(x, [0], 300), ints(3, dtype="uint8")),
    error(lambda t, x, v: put(x, 0, v), floats(3, 4), floats(2, 4)),
    error(lambda t, x, v: put(x, [0], v), floats(3, 4), floats(3)),
    error(lambda t, x, v: put(x, [0], v), floats(3, 4), ints(4)),
    error(lambda t, x: x.__setitem__([0], 1), floats(3)),
    error(lambda t, x: x.__setitem__(0, 1), floats(3)),
]
