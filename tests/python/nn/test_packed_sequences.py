import pytest
from oracle import check, error, floats, op

A, B, C, PADDED = floats(2, 4), floats(5, 4), floats(3, 4), floats(5, 3, 4)


def pack(t, x, lengths, **options):
    return t.nn.utils.rnn.pack_padded_sequence(x, lengths, **options)


def repadded(t, x, batch_first):
    packed = pack(
        t,
        x.transpose(0, 1) if batch_first else x,
        [2, 4, 3],
        batch_first=batch_first,
        enforce_sorted=False,
    )
    return t.nn.utils.rnn.pad_packed_sequence(packed, batch_first, -1.0, 6)


def through_lstm(t, x, hidden):
    lstm = t.nn.LSTM(4, 2, bidirectional=True).to(x.dtype)
    output, state = lstm(
        pack(t, x, t.tensor([2, 5, 3]), enforce_sorted=False), (hidden, hidden * 2)
    )
    return t.nn.utils.rnn.unpack_sequence(output), state


CASES = [
    op(lambda t, *xs: t.nn.utils.rnn.pad_sequence(xs), A, B, C),
    op(lambda t, *xs: t.nn.utils.rnn.pad_sequence(xs, True, 9.0, "left"), A, B, C),
    op(lambda t, *xs: t.nn.utils.rnn.pack_sequence(xs, enforce_sorted=False), A, B, C),
    op(lambda t, x: pack(t, x, [4, 4, 1])[:2], PADDED),
    op(lambda t, x: repadded(t, x, batch_first=False), PADDED),
    op(lambda t, x: repadded(t, x, batch_first=True), PADDED),
    op(through_lstm, PADDED, floats(2, 3, 2)),
    error(lambda t, x: pack(t, x, [1, 4, 2]), PADDED),
    error(lambda t, x: pack(t, x, [4, 2, 0]), PADDED),
    error(lambda t, x: pack(t, x, [4, 2]), PADDED),
    error(
        lambda t, x: t.nn.utils.rnn.pad_packed_sequence(pack(t, x, [4, 2, 1]), total_length=3),
        PADDED,
    ),
    error(lambda t: t.nn.utils.rnn.pad_sequence([])),
]


@pytest.mark.parametrize("case", CASES)
def test_packed_sequences(case):
    check(case)
