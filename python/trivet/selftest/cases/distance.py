from ..notation import N, bools, error, floats, ints, op

X = floats(N, 7)

CASES = [
    op(lambda t, a, b: t.F.pairwise_distance(a, b), X, X),
    op(lambda t, a, b: t.pairwise_distance(a, b, p=1, eps=0.1, keepdim=True), X, floats(7)),
    op(lambda t, a: t.F.pairwise_distance(a, a.detach()) * 1e6, X, order=1),
    op(lambda t, a, b: t.F.cosine_similarity(a, b), X, X),
    op(lambda t, a, b: t.cosine_similarity(a[:, None], b, dim=-1), X, floats(4, 7)),
    op(lambda t, a, b: t.F.cosine_similarity(a, b), X, floats(N, 1, grad=False)),
    op(lambda t, a, b: t.F.cosine_similarity(a, b, eps=5), X, X, order=1),
    op(lambda t, a, b: t.F.cosine_similarity(a - a.detach(), b), X, X, order=1),
    op(lambda t, a, b, y: t.F.cosine_embedding_loss(a, b, y * 2 - 1, -0.2), X, X, bools(N)),
    op(lambda t, a, b, c: t.F.triplet_margin_loss(a, b, c), X, X, X),
    op(
        lambda t, a, b, c: t.F.triplet_margin_loss(a, b, c, 2, 3, swap=True, reduction="none"),
        X,
        X,
        X,
    ),
    error(lambda t, a, b: t.F.pairwise_distance(a, b), X, floats(6)),
    error(lambda t, a: t.F.cosine_similarity(a, a), floats(7)),
    error(lambda t, a: t.F.cosine_similarity(a, a), ints(2, 3)),
    error(lambda t, a: t.F.cosine_embedding_loss(a, a, a), X),
    error(lambda t, a: t.F.triplet_margin_loss(a, a, a[0]), X),
    error(lambda t, a: t.F.triplet_margin_loss(a, a, a, margin=0), X),
]
