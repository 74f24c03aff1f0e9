from ..notation import N, bools, error, floats, ints, op, positive
from ._layer_forms import each

X, POSITIVE, SIGNS = floats(N, 5), positive(N, 5), bools(N, 5)
P = floats(N, 5, low=0.05, high=0.95)
WEIGHT = positive(5, grad=False)


def logistic(t, *arguments, **options):
    return each(t.F.binary_cross_entropy_with_logits, *arguments, **options)


def signs(truths, like):
    return truths.to(like.dtype) * 2 - 1


CASES = [
    op(lambda t, x, y: each(t.F.mse_loss, x, y), X, X),
    op(lambda t, x, y: each(t.F.mse_loss, x, y), floats(N, 1), floats(5)),
    op(lambda t, x, y, w: each(t.F.mse_loss, x, y, weight=w), X, X, POSITIVE),
    op(lambda t, x, y: t.F.mse_loss(x, y), floats(), floats()),
    op(lambda t, x, y: t.F.mse_loss(x, y), *[floats(N, 5, dtype="float16")] * 2),
    op(lambda t, x, y: t.F.mse_loss(x.detach(), y), X, ints(N, 5)),
    op(lambda t, x, y: each(t.F.l1_loss, x, y), X, X),
    op(lambda t, x, y, w: each(t.F.l1_loss, x, y, weight=w), X, X, POSITIVE),
    op(lambda t, x, y: (t.F.l1_loss(z := x * 1, y).mul_(2), z.zero_()), X, X),
    op(lambda t, x, y: t.F.l1_loss(x, y, reduction="sum"), ints(4), ints(4)),
    op(lambda t, x, y: t.F.l1_loss(x, y), *[floats(4, dtype="complex64")] * 2),
    op(lambda t, x, y: each(t.F.smooth_l1_loss, x, y, beta=0.7), X, X),
    op(lambda t, x, y: t.F.smooth_l1_loss(x, y, beta=0), X, X),
    op(lambda t, x, y: each(t.F.huber_loss, x, y, delta=1.5), X, X),
    op(lambda t, x, y, w: each(t.F.huber_loss, x, y, weight=w), X, X, POSITIVE),
    op(lambda t, x, y: each(t.F.binary_cross_entropy, x, y), P, P),
    op(lambda t, x, y, w: each(t.F.binary_cross_entropy, x, y.detach(), w), P, P, WEIGHT),
    op(
        lambda t, x, y: t.F.binary_cross_entropy(
            x + x.detach().round() - x.detach(), y.detach().round()
        ),
        P,
        P,
        order=1,
    ),
    op(lambda t, x, y: logistic(t, x * 20, y), X, P),
    op(lambda t, x, y, w, v: logistic(t, x, y, w, pos_weight=v), X, P, WEIGHT, WEIGHT),
    op(lambda t, x, y: each(t.F.soft_margin_loss, x, signs(y, x)), X, SIGNS),
    op(lambda t, x, y, w: each(t.F.multilabel_soft_margin_loss, x, y, w), X, P, WEIGHT),
    op(lambda t, x, y: each(t.F.kl_div, x, y), X, P),
    op(lambda t, x, y: t.F.kl_div(x, y, reduction="batchmean", log_target=True), X, X),
    op(lambda t, x, y: t.F.kl_div(x, y.to(x.dtype), reduction="sum"), X, SIGNS),
    op(lambda t, x, y: each(t.F.poisson_nll_loss, x, y), X, POSITIVE),
    op(lambda t, x, y: t.F.poisson_nll_loss(x, y, log_input=False, full=True), POSITIVE, POSITIVE),
    op(lambda t, x, y, v: each(t.F.gaussian_nll_loss, x, y, v, eps=0.5), X, X, POSITIVE),
    op(lambda t, x, y, v: t.F.gaussian_nll_loss(x, y, v, full=True), X, X, positive(N)),
    op(lambda t, x, y: t.F.gaussian_nll_loss(x, y, 2.0), X, X),
    op(lambda t, a, b, y: each(t.F.margin_ranking_loss, a, b, signs(y, a), 0.5), X, X, SIGNS),
    op(lambda t, x, y: each(t.F.hinge_embedding_loss, x, signs(y, x), 0.5), X, SIGNS),
    error(lambda t, x, y: t.F.mse_loss(x, y), X, floats(4)),
    error(lambda t, x, y: t.F.mse_loss(x, y), ints(2), ints(2)),
    error(lambda t, x, w: t.F.mse_loss(x, x, weight=w), X, WEIGHT),
    error(lambda t, x: t.F.l1_loss(x, x, reduction="total"), X),
    error(lambda t, x: t.F.smooth_l1_loss(x, x, beta=-1), X),
    error(lambda t, x: t.F.huber_loss(x, x, delta=0), X),
    error(lambda t, x: t.F.binary_cross_entropy(x + 1, x), P),
    error(lambda t, x: t.F.binary_cross_entropy(x, x - 1), P),
    error(lambda t, x: t.F.binary_cross_entropy(x * float("nan"), x), P),
    error(lambda t, x: t.F.binary_cross_entropy(x, x[0]), P),
    error(lambda t, x: t.F.binary_cross_entropy(x, x.double()), P),
    error(lambda t, x: logistic(t, x, x[0]), P),
    error(lambda t, x, y: logistic(t, x, y), X, ints(N, 5)),
    error(lambda t, x: logistic(t, x[0], x[0], x.detach()), P),
    error(lambda t, x, y: t.F.kl_div(x, y), X, ints(N, 5)),
    error(lambda t, x: t.F.gaussian_nll_loss(x, x, -x), P),
    error(lambda t, x, v: t.F.gaussian_nll_loss(x, x, v), X, positive(4)),
    error(lambda t, x: t.F.margin_ranking_loss(x, x, x[0]), X),
]
