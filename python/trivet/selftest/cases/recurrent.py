from ..notation import N, error, floats, op

FEATURES, SIZE = 4, 5


def weights(gates, layers=1, directions=1, biases=True, projected=0):
    emitted, rows, shapes = projected or SIZE, gates * SIZE, []
    for layer in range(layers):
        own = [(rows, directions * emitted if layer else FEATURES), (rows, emitted)]
        own += [(rows,), (rows,)] * biases + [(projected, SIZE)] * bool(projected)
        shapes += own * directions
    return [floats(*shape, low=-0.6, high=0.6) for shape in shapes]


def settings(layers=1, directions=1, biases=True, dropout=0.0):
    return biases, layers, dropout, True, directions == 2


def lengths(t):
    """The batch sizes of packed sequences of 4, 3 and 1 steps."""
    return t.tensor([3, 2, 2, 1])


ONE, DEEP, UNBIASED = settings(), settings(2, 2), settings(biases=False)
X, PACKED, ROW = floats(2, 3, FEATURES), floats(8, FEATURES), floats(3, FEATURES)
H, H2, H4, STATE = floats(1, 3, SIZE), floats(2, 3, SIZE), floats(4, 3, SIZE), floats(3, SIZE)
WIDE = floats(4, N, FEATURES), floats(1, N, SIZE), floats(1, N, SIZE)
PROJECTED = floats(4, 3, 2), H4, *weights(4, 2, 2, projected=2)
RNN, GRU, LSTM = weights(1), weights(3), weights(4)
DEEP_GRU, DEEP_LSTM = [H4, *weights(3, 2, 2)], [H4, H4, *weights(4, 2, 2)]

CASES = [
    op(lambda t, x, h, c, *w: t.lstm(x, [h, c], w, *ONE, False), *WIDE, *LSTM),
    op(lambda t, x, h, c, *w: t.lstm(x.transpose(0, 1), [h, c], w, *DEEP, True), X, *DEEP_LSTM),
    op(lambda t, x, h, *w: t.lstm(x, [h.detach()] * 2, w, *UNBIASED, False)[2], X, H, *LSTM[:2]),
    op(lambda t, x, h, c, *w: t.lstm(x, [h, c], w, *DEEP, False), X, *PROJECTED),
    op(lambda t, x, h, c, *w: t.lstm(x, lengths(t), [h, c], w, *DEEP), PACKED, *DEEP_LSTM),
    op(lambda t, x, h, *w: t.gru(x, h, w, *DEEP, False), X, *DEEP_GRU),
    op(lambda t, x, h, *w: t.gru(x, h, w, *UNBIASED, False)[0], X, H, *GRU[:2]),
    op(lambda t, x, h, *w: t.gru(x, h, w, *settings(2, dropout=1), False), X, H2, *weights(3, 2)),
    op(lambda t, x, h, *w: t.gru(x, lengths(t), h, w, *DEEP), PACKED, *DEEP_GRU),
    op(lambda t, x, h, *w: t.rnn_tanh(x, h, w, *DEEP, False), X, H4, *weights(1, 2, 2)),
    op(lambda t, x, h, *w: t.rnn_tanh(x, lengths(t), h, w, *ONE), PACKED, H, *RNN),
    op(lambda t, x, h, *w: t.rnn_relu(x, h, w, *ONE, False), floats(20, 3, FEATURES), H, *RNN),
    op(lambda t, x, h, *w: t.rnn_relu(x, lengths(t), h, w, *ONE), PACKED, H, *RNN),
    op(lambda t, x, h, c, *w: t.lstm_cell(x, (h, c), *w), ROW, STATE, STATE, *LSTM),
    op(lambda t, x, h, *w: t.gru_cell(x, t.gru_cell(x, h.contiguous(), *w), *w), ROW, STATE, *GRU),
    op(lambda t, *x: t.rnn_tanh_cell(*x), ROW, STATE, *RNN[:2]),
    op(lambda t, *x: t.rnn_relu_cell(*x), ROW, STATE, *RNN),
    error(lambda t, x, h, *w: t.gru(x[:0], h, w, *ONE, False), X, H, *GRU),
    error(lambda t, x, h, *w: t.gru(x[..., :3], h, w, *ONE, False), X, H, *GRU),
    error(lambda t, x, h, *w: t.gru(x[:, :2], h, w, *ONE, False), X, H, *GRU),
    error(lambda t, x, h, *w: t.gru(x, h, w, *settings(2), False), X, H, *weights(3, 2)),
    error(lambda t, x, h, *w: t.gru(x, h, w, *ONE, False), X, H, *GRU[:3]),
    error(lambda t, x, h, *w: t.gru(x.double(), h, w, *ONE, False), X, H, *GRU),
    error(lambda t, x, h, *w: t.gru(x[:6], lengths(t), h, w, *ONE), PACKED, H, *GRU),
    error(lambda t, x, h, *w: t.lstm(x, [h], w, *ONE, False), X, H, *LSTM),
    error(lambda t, x, h, *w: t.gru_cell(x, h[:1], *w), ROW, STATE, *GRU),
    error(lambda t, x, h, *w: t.lstm_cell(x, (h, h), *w), ROW, STATE, *GRU),
]
