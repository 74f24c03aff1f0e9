from ..notation import error, floats, op


def segments(reduce):
    def both(t, x):
        by_length = t.segment_reduce(x, reduce, lengths=t.tensor([2, 0, 3]), initial=0.5)
        offsets = t.tensor([[0, 1, 4]] * 5)
        return by_length, t.segment_reduce(x, reduce, offsets=offsets, axis=1)

    return op(lambda t, x: both(t, x), floats(5, 4), order=1)


CASES = [
    *map(segments, ["sum", "mean", "prod", "max", "min"]),
    error(lambda t, x: t.segment_reduce(x, "sum", lengths=t.tensor([2, 2])), floats(5)),
    error(lambda t, x: t.segment_reduce(x, "sum", lengths=t.tensor([6, -1])), floats(5)),
    error(lambda t, x: t.segment_reduce(x, "median", lengths=t.tensor([5])), floats(5)),
]
