from ..notation import N, bools, error, floats, indices, ints, op

IDS = indices(N, 8, bound=30)

CASES = [
    op(lambda t, x, i: x.gather(1, i), floats(N, 6), indices(N, 9, bound=6)),
    op(
        lambda t, x, i: t.gather(x, 0, i), floats(5, 4, N), indices(2, 3, N, bound=5, dtype="int32")
    ),
    op(
        lambda t, x, i: x.gather(1, i.expand(-1, -1, 40)),
        floats(N, 5, 40),
        indices(N, 3, 1, bound=5),
    ),
    op(lambda t, x, i: x.gather(-1, i), floats(2, 3, dtype="complex128"), indices(2, 4, bound=3)),
    op(lambda t, x, i: (x.gather(0, i), x.gather(0, i[0])), floats(), indices(3, bound=1)),
    op(lambda t, x, i: x.gather(0, i), bools(4), indices(bound=4)),
    op(lambda t, x, i: x.gather(1, i), floats(3, 4), ints(0), order=0),
    op(lambda t, x, i: x.index_select(0, i), floats(70, 33), indices(N, bound=70)),
    op(lambda t, x, i: t.index_select(x, -1, i), floats(N, 6), indices(9, bound=6, dtype="int32")),
    op(lambda t, x, i: x.index_select(1, i), floats(2, 6, N), indices(bound=6)),
    op(lambda t, x, i: x.index_select(0, i), floats(), indices(1, bound=1)),
    op(lambda t, x, i: x.take(i), floats(30, 4), ints(N, 2, low=-120, high=120)),
    op(lambda t, x, i: t.take_along_dim(x, i, 1), floats(N, 5, 1), indices(1, 2, 3, bound=5)),
    op(lambda t, x, i: x.take_along_dim(i), floats(3, 4), indices(2, 2, bound=12)),
    op(lambda t, i, w: t.F.embedding(i, w), indices(N, 64, bound=500), floats(500, 70)),
    op(lambda t, i, w: t.F.embedding(i, w), indices(bound=5, dtype="int32"), floats(5, 3)),
    op(lambda t, i, w: t.F.embedding(i, w, padding_idx=-28), IDS, floats(30, 3), order=1),
    op(
        lambda t, i, w: t.F.embedding(i, w, 0, scale_grad_by_freq=True), IDS, floats(30, 3), order=1
    ),
    op(lambda t, i, w: t.F.embedding(i, w, max_norm=2.5, norm_type=1), IDS, floats(30, 3)),
    op(lambda t, i: (t.F.one_hot(i), t.F.one_hot(i, 9)), indices(N, 2, bound=5)),
    op(lambda t, i: t.F.one_hot(i, num_classes=3), indices(bound=3)),
    op(lambda t, i: t.F.one_hot(i, 3), ints(0)),
    # PyTorch's coordinates are columns of one tensor, so the strides differ.
    op(lambda t, i: t.unravel_index(i, (2, 3, 4)), indices(N, bound=24), strides=False),
    error(lambda t, x: x.gather(0, t.tensor([3])), floats(3)),
    error(lambda t, x: x.gather(0, t.tensor([-1])), floats(3)),
    error(lambda t, x: x.gather(1, t.tensor([0])), floats(3)),
    error(lambda t, x, i: x.gather(0, i), floats(3), floats(2)),
    error(lambda t, x, i: x.gather(0, i), floats(3, 4), indices(2, bound=3)),
    error(lambda t, x, i: x.gather(1, i), floats(3, 4), indices(4, 1, bound=3)),
    error(lambda t, x: x.index_select(0, t.tensor([3])), floats(3, 4)),
    error(lambda t, x: x.index_select(1, t.tensor([-1])), floats(3, 4)),
    error(lambda t, x: x.index_select(0, t.tensor([0])), floats(0, 4)),
    error(lambda t, x: x.index_select(0, t.tensor([[0]])), floats(3)),
    error(lambda t, x: x.index_select(0, t.tensor([0, 0])), floats()),
    error(lambda t, x: x.take(t.tensor([3])), floats(3)),
    error(lambda t, x: x.take(t.tensor([0]).int()), floats(3)),
    error(lambda t, x: x.take_along_dim(t.tensor([0]), 0), floats(3, 2)),
    error(lambda t, w: t.F.embedding(t.tensor([3]), w), floats(3, 2)),
    error(lambda t, w: t.F.embedding(t.tensor([-1]), w), floats(3, 2)),
    error(lambda t, w: t.F.embedding(t.tensor([1.0]), w), floats(3, 2)),
    error(lambda t, w: t.F.embedding(t.tensor([1]), w), floats(3)),
    error(lambda t, w: t.F.embedding(t.tensor([1]), w, 3), floats(3, 2)),
    error(lambda t: t.F.one_hot(t.tensor([3]), 3)),
    error(lambda t: t.F.one_hot(t.tensor([-1]))),
    error(lambda t: t.F.one_hot(t.tensor([1]), -2)),
    error(lambda t, i: t.F.one_hot(i), ints(0)),
    error(lambda t, x: t.F.one_hot(x), floats(2)),
]
