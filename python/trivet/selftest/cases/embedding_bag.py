from ..notation import N, error, floats, indices, op

ROWS, FLAT, TABLE = indices(N, 4, bound=9), indices(7, bound=9), floats(9, 3)


def bags(offsets, **options):
    return lambda t, i, w: t.F.embedding_bag(i, w, t.tensor(offsets), **options)


def weighted(t, i, w, shares):
    return t.F.embedding_bag(i, w, mode="sum", per_sample_weights=shares)


CASES = [
    op(lambda t, i, w: t.F.embedding_bag(i, w), ROWS, TABLE, order=1),
    op(weighted, ROWS, TABLE, floats(N, 4), order=1),
    op(bags([0, 2, 2, 5]), FLAT, TABLE, order=1),
    op(bags([0, 2, 2, 5], mode="max"), FLAT, TABLE, order=1),
    op(bags([0, 3, 7], mode="sum", include_last_offset=True), FLAT, TABLE, order=1),
    op(bags([0, 3], padding_idx=-7), indices(7, bound=3), TABLE, order=1),
    error(bags([1, 3]), FLAT, TABLE),
    error(bags([0, 8]), FLAT, TABLE),
    error(bags([0, 3], mode="median"), FLAT, TABLE),
    error(bags([0, 3]), ROWS, TABLE),
    error(lambda t, i, w: t.F.embedding_bag(i, w), FLAT, TABLE),
]
