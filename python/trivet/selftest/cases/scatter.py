from ..notation import N, bools, error, floats, indices, ints, op


def whole(x):
    """Rounded, to make zeros and ties, but still with a gradient."""
    return x - x.detach() + x.detach().round()


def reductions(x, i, src, include_self):
    names = ("sum", "mean", "prod", "amax", "amin")
    return [x.scatter_reduce(1, i, src, name, include_self=include_self) for name in names]


X, INDEX, SRC = floats(N, 6), indices(N, 4, bound=6), floats(N, 4)
ROWS = indices(5, bound=4)

CASES = [
    op(lambda t, x, i, s: x.scatter(1, i, s), X, INDEX, SRC),
    op(lambda t, x, i, s: t.scatter(x, 0, i, s), ints(4, 5), indices(2, 3, bound=4), ints(3, 7)),
    op(lambda t, x, i: (x.scatter(1, i, 2.5), x.clone().scatter_(-1, i, value=True)), X, INDEX),
    op(lambda t, x, i, s: x.clone().scatter_(dim=1, index=i, src=s), X, INDEX, SRC),
    op(lambda t, x, i, s: x.scatter(1, i, s, reduce="add"), X, INDEX, SRC, order=0),
    op(lambda t, x, i: x.scatter(1, i, 3, reduce="multiply"), X, INDEX, order=0),
    op(lambda t, x, i, s: x.scatter(0, i, s), floats(), indices(bound=1), floats()),
    op(lambda t, x, i, s: x.scatter(0, i, s), floats(3, 4), ints(0), floats(2, 2), order=0),
    op(lambda t, x, i, s: x.scatter_add(1, i, s), X, INDEX, SRC),
    op(
        lambda t, x, i, s: x.scatter_add_(0, i, s),
        ints(3, 70),
        indices(N, 70, bound=3),
        ints(N, 70),
    ),
    op(lambda t, x, i, s: x.scatter_add(0, i, s), bools(9), indices(6, bound=9), bools(6)),
    op(lambda t, x, i: x.scatter_add(0, i, x), floats(4, dtype="complex64"), indices(4, bound=4)),
    op(lambda t, x, i: x.scatter_add(0, i, x), floats(4, dtype="float16"), indices(4, bound=4)),
    op(
        lambda t, i, terms: terms.new_zeros(2).scatter_add(0, i, terms),
        indices(3000, bound=2),
        floats(3000, low=0.9, high=1, dtype="bfloat16"),
    ),
    op(lambda t, x, i, s: reductions(x, i, s, True), X, INDEX, SRC),
    op(lambda t, x, i, s: reductions(x, i, s, False), X, INDEX, SRC),
    op(lambda t, x, i, s: reductions(x, i, s, False), ints(N, 6), INDEX, ints(N, 4)),
    op(lambda t, x, i, s: reductions(whole(x), i, whole(s), True), X, INDEX, SRC, order=1),
    op(lambda t, x, i, s: x.clone().scatter_reduce_(1, i, s, "amax"), X, INDEX, SRC),
    op(lambda t, x, i, s: x.index_add(0, i, s), floats(4, N), ROWS, floats(5, N)),
    op(
        lambda t, x, i, s: t.index_add(x, 1, i.int(), s, alpha=-2), floats(N, 4), ROWS, floats(N, 5)
    ),
    op(lambda t, x, i, s: x.index_add_(0, i, s), ints(9, 70), indices(N, bound=9), ints(N, 70)),
    op(lambda t, x, i, s: x.index_add(0, i, s), floats(), indices(1, bound=1), floats()),
    op(lambda t, x, s: x.index_copy(1, t.tensor([3, 0]), s), floats(N, 4, 2), floats(N, 2, 2)),
    op(lambda t, x, s: x.clone().index_copy_(0, t.tensor(1), s), floats(3, N), floats(1, N)),
    op(lambda t, x: x.index_fill(1, t.tensor([-1, 1]), 7), floats(N, 4)),
    op(lambda t, x, v: x.clone().index_fill_(0, t.tensor([2, 0]), v), floats(3, N), floats()),
    op(lambda t, x, i, s: x.index_reduce(0, i, s, "amax"), floats(4, N), ROWS, floats(5, N)),
    op(lambda t, x, i, s: x.put(i, s, True), floats(3, 4), indices(5, bound=12), floats(5)),
    # PyTorch's copy keeps the gaps between the input's elements, so the strides differ.
    op(lambda t, x, s: x.select_scatter(s, 0, 1), floats(3, 3), floats(3), strides=False),
    op(lambda t, x, s: x.diagonal_scatter(s), floats(3, 3), floats(3), strides=False),
    op(lambda t, x, s: x.slice_scatter(s, 1, 1, 5, 2), floats(N, 5), floats(N, 2), strides=False),
    # PyTorch's gradient for the input is wrong, so finite differences check that one.
    op(lambda t, x, s: (x.detach() + 1).as_strided_scatter(s, [2], [3], 1), floats(6), floats(2)),
    error(lambda t, x: x.scatter(0, t.tensor([3]), 1), floats(3)),
    error(lambda t, x: x.scatter(0, t.tensor([0]), 1), floats(0)),
    error(lambda t, x: x.scatter(0, t.tensor([0]), 1, reduce="max"), floats(3)),
    error(lambda t, x: x.scatter(0, t.tensor([0]), 300), ints(3, dtype="int8")),
    error(lambda t, x, s: x.scatter(0, t.tensor([0]), s), floats(3), ints(1)),
    error(lambda t, x, s: x.scatter(0, t.tensor([0, 1]), s), floats(3), floats(1)),
    error(lambda t, x, s: x.scatter_add(0, t.tensor([[0]]), s), floats(3, 1), floats()),
    error(lambda t, x: x.scatter_(0, t.tensor([0]), 1), floats(3)),
    error(lambda t, x: x.expand(3).scatter_(0, t.tensor([0]), 1), ints(1)),
    error(lambda t, x: x.scatter_reduce(0, t.tensor([0]), x, "median"), floats(3)),
    error(lambda t, x: x.index_add(0, t.tensor([3]), x[:1]), floats(3)),
    error(lambda t, x: x.index_add(0, t.tensor([-1]), x[:1]), floats(3, 2)),
    error(lambda t, x: x.index_add(0, t.tensor([0]), x), floats(3, 2)),
    error(lambda t, x: x.index_add(0, t.tensor([0]), x[:1, :1]), floats(3, 2)),
    error(lambda t, x: x.index_copy(0, t.tensor([3]), x[:1]), floats(3, 2)),
    error(lambda t, x: x.index_copy(0, t.tensor([0]), x), floats(3, 2)),
    error(lambda t, x: x.index_fill(0, t.tensor([3]), 1), floats(3)),
    error(lambda t, x: x.index_fill(0, t.tensor([0]), x), floats(3)),
]
