from ..notation import error, floats, ints, op

LOGITS, ROWS, JOINED = floats(8, 3, 4), ints(3, 3, low=1, high=4), ints(5, low=0, high=3)


def ctc(steps, lengths, **options):
    # PyTorch misreads joined targets that have gaps.
    return lambda t, x, y: t.F.ctc_loss(
        x.log_softmax(-1), y.contiguous(), steps, lengths, **options
    )


CASES = [
    op(ctc([8, 7, 5], [3, 2, 0]), LOGITS, ROWS, order=1),
    op(ctc([8, 7, 5], [2, 2, 1], blank=3, reduction="none"), LOGITS, JOINED, order=1),
    op(ctc([8, 1, 5], [3, 3, 1], reduction="sum", zero_infinity=True), LOGITS, ROWS, order=1),
    op(ctc([8, 1, 0], [3, 3, 0], reduction="none"), LOGITS, ROWS, order=0),
    op(ctc([8], [5], blank=3, reduction="none"), floats(8, 4), JOINED, order=1),
    op(lambda t, x, y: t.F.ctc_loss(x, y, t.tensor([8, 7, 6]), y[:, 0]), LOGITS, ROWS, order=1),
    error(ctc([9, 7, 5], [3, 2, 1]), LOGITS, ROWS),
    error(ctc([8, 7, 5], [4, 2, 1]), LOGITS, ROWS),
    error(ctc([8, 7], [3, 2]), LOGITS, ROWS),
    error(ctc([8, 7, 5], [3, 2, 1]), LOGITS, JOINED),
    error(ctc([8, 7, 5], [3, 2, 1], blank=4), LOGITS, ROWS),
]
