import math

from ..notation import N, error, floats, indices, ints, op, positive
from ._layer_forms import each

SCORES, LABELS = floats(N, 10), indices(N, bound=10)
PIXELS = (floats(N, 10, 3, 4), indices(N, 3, 4, bound=10))
FIVE = (floats(5, 10), indices(5, bound=10))  # PyTorch leaves some losses of no samples unwritten
WEIGHT = positive(10, grad=False)


def entropy(t, *arguments, **options):
    return each(t.F.cross_entropy, *arguments, **options)


def likelihood(t, *arguments, **options):
    return each(t.F.nll_loss, *arguments, **options)


CASES = [
    op(lambda t, x, y: entropy(t, x, y), SCORES, LABELS),
    op(lambda t, x, y: t.F.cross_entropy(x, y), floats(N, 1000), indices(N, bound=1000)),
    op(lambda t, x, y, w: entropy(t, x, y, w, ignore_index=3), SCORES, LABELS, WEIGHT),
    op(lambda t, x, y: entropy(t, x, y.masked_fill(y < 5, -100)), *PIXELS),
    op(lambda t, x, y: entropy(t, x, y * 0 - 100), SCORES, LABELS),
    op(lambda t, x, y: entropy(t, x, y, label_smoothing=0.1), SCORES, LABELS),
    op(
        lambda t, x, y, w: entropy(t, x, y, w, ignore_index=3, label_smoothing=0.2), *PIXELS, WEIGHT
    ),
    op(lambda t, x, y: entropy(t, x, y.byte()), SCORES, LABELS),
    op(lambda t, x, y, w: entropy(t, x, y, w), floats(10), indices(bound=10), WEIGHT),
    op(lambda t, x, y: entropy(t, x, y), floats(10, grad=False), indices(1, bound=10)),
    op(lambda t, x, y: entropy(t, x, y), floats(9, 10, dtype="bfloat16"), indices(9, bound=10)),
    op(lambda t, x, p: entropy(t, x, p), SCORES, positive(N, 10)),
    op(lambda t, x, p, w: entropy(t, x, p, w, label_smoothing=0.2), PIXELS[0], PIXELS[0], WEIGHT),
    op(lambda t, x, y: (t.F.cross_entropy(z := x * 1, y).mul_(2), z.zero_()), SCORES, LABELS),
    op(lambda t, x, y: likelihood(t, x, y), SCORES, LABELS),
    op(lambda t, x, y, w: likelihood(t, x, y, w, ignore_index=0), *PIXELS, WEIGHT),
    op(lambda t, x, y: likelihood(t, x - math.inf, y * 0, ignore_index=0), SCORES, LABELS),
    op(lambda t, x, y: each(t.F.multi_margin_loss, x, y), *FIVE, order=1),
    op(lambda t, x, y, w: t.F.multi_margin_loss(x, y, 2, 0.5, w), *FIVE, WEIGHT, order=1),
    op(
        lambda t, x, y: t.F.multilabel_margin_loss(x, y),
        floats(9, 4),
        ints(9, 4, low=-1, high=4),
        order=1,
    ),
    error(lambda t, x, y: t.F.cross_entropy(x, y + 10), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y - 10), *PIXELS),
    error(lambda t, x, y, w: t.F.nll_loss(x, y + 10, w), SCORES, LABELS, WEIGHT),
    error(lambda t, x, y: t.F.cross_entropy(x, y[1:]), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y[0]), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x[0], y), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y[:, None]), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y.mT), *PIXELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y.int()), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y.float()), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y), ints(N, 10), LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y), SCORES, ints(N, 10)),
    error(lambda t, x, y, w: t.F.cross_entropy(x, y, w[1:]), SCORES, LABELS, WEIGHT),
    error(lambda t, x, y, w: t.F.cross_entropy(x, y, w.double()), SCORES, LABELS, WEIGHT),
    error(lambda t, x, y, w: t.F.cross_entropy(x, y, w), SCORES, LABELS, floats(10)),
    error(lambda t, x, y: t.F.cross_entropy(x, y, reduction="total"), SCORES, LABELS),
    error(lambda t, x, y: t.F.cross_entropy(x, y, label_smoothing=2), SCORES, LABELS),
    error(lambda t, x: t.F.cross_entropy(x, x, ignore_index=1), SCORES),
    error(lambda t, x, y: t.F.nll_loss(x, y), floats(), indices(bound=1)),
    error(lambda t, x, y: t.F.multi_margin_loss(x, y, p=3), SCORES, LABELS),
    error(lambda t, x, y: t.F.multi_margin_loss(x, y + 10), SCORES, LABELS),
]
