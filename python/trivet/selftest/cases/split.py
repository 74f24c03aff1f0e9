from ..notation import N, error, floats, op

CASES = [
    op(lambda t, x: x.split(2, 1), floats(N, 5)),
    op(lambda t, x: x.split(9), floats(3, 5)),
    op(lambda t, x: t.split(x, [1, 0, 4], dim=-1), floats(N, 5)),
    op(lambda t, x: t.split(x, split_size_or_sections=2, dim=1)[1], floats(N, 5)),
    op(lambda t, x: t.stack(x.split(1)), floats(128, 2)),
    op(lambda t, x: x.chunk(4, 1), floats(N, 6)),
    op(lambda t, x: x.chunk(2), floats(N, 6)),
    op(lambda t, x: x.unbind(1)[::2], floats(N, 3)),
    op(lambda t, x: x.tensor_split(3, 1), floats(N, 7)),
    op(lambda t, x: x.tensor_split([1, 5, 4, 9], 1), floats(N, 7)),
    op(lambda t, x: x.tensor_split(t.tensor([2, 3]), 1), floats(N, 7)),
    op(lambda t, x: (x.hsplit(2), x.vsplit([1])), floats(3, 4)),
    op(lambda t, x: (x.hsplit(2), x.vsplit([1]), t.dsplit(x, 3)), floats(3, 4, 3)),
    error(lambda t, x: x.split(0), floats(3)),
    error(lambda t, x: x.split([1, 1]), floats(3)),
    error(lambda t, x: x.split([4, -1]), floats(3)),
    error(lambda t, x: x.split(1), floats()),
    error(lambda t, x: x.chunk(0), floats(3)),
    error(lambda t, x: x.unbind(1), floats(3)),
    error(lambda t, x: (x * 1).split(1)[0].mul_(2), floats(3)),
]
