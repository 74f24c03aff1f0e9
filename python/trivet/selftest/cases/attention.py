import math

from ..notation import N, bools, error, floats, ints, op


def attend(t, *arguments, **options):
    return t.F.scaled_dot_product_attention(*arguments, **options)


def heads_of(x):
    return [part.unflatten(2, (2, 4)).transpose(1, 2) for part in x.split(8, dim=2)]


def window(t, length, low, high):
    """Lets each query see the keys from `low` to `high` places before it."""
    distance = t.arange(length)[:, None] - t.arange(length)
    return (distance >= low) & (distance <= high)


def hide_a_row(t, x):
    """A finite mask so large that the scores vanish beside it."""
    return t.where(window(t, 5, 1, 5), 0, -1e9 if x.dtype == t.float32 else -1e30).to(x.dtype)


Q, K, V = floats(2, 3, 5, 8), floats(2, 3, 7, 8), floats(2, 3, 7, 8)
# Longer than a tile and than a task, and no multiple of a vector.
LONG = [floats(1, 2, 531, 5)] * 3

# PyTorch's kernel for four dims has no second derivative.
CASES = [
    op(lambda t, *x: attend(t, *x), floats(N, 2, 5, 8), *[floats(N, 2, 7, 8)] * 2, order=1),
    op(lambda t, *x: attend(t, *x), floats(2, N, 4), floats(2, 7, 4), floats(2, 7, 3)),
    op(lambda t, *x: attend(t, *x, scale=0.3), floats(5, 4), floats(N, 4), floats(N, 3)),
    op(lambda t, *x: attend(t, *x), floats(2, 1, 3, 5, 4), floats(2, 3, 7, 4), floats(7, 6)),
    op(lambda t, q, k, v: attend(t, q[..., :0], k[..., :0], v), Q, K, V),
    op(lambda t, *x: attend(t, *x, is_causal=True), Q, K, V, order=1),
    op(lambda t, q, k: attend(t, k[0], q[0], q[1], is_causal=True), Q, K),
    op(lambda t, *x: attend(t, *x), Q, K, V, bools(2, 1, 1, 7), order=1),
    op(lambda t, *x: attend(t, *x, is_causal=True), Q, K, V, bools(5, 7), order=1),
    op(lambda t, q, k, m: attend(t, q[0], k[0], k[1], m), Q, K, floats(5, 7, grad=False)),
    op(lambda t, *x: attend(t, *x), Q, K, V, floats(3, 5, 7)),
    op(lambda t, q: attend(t, q[0], q[1], q[1], window(t, 5, 2, 3)), Q),
    op(lambda t, q, m: attend(t, q, q, q, m.where(window(t, 5, 2, 3), -math.inf)), Q, floats(5, 5)),
    op(lambda t, q: attend(t, q[0], q[1], q[1], hide_a_row(t, q)), Q, order=1),
    op(lambda t, q: attend(t, q, q, q, hide_a_row(t, q)[None]), Q, order=1),
    op(lambda t, q: attend(t, q, q, q, hide_a_row(t, q)), Q, order=1),
    op(lambda t, *x: attend(t, *x, enable_gqa=True), floats(2, 6, 5, 8), K, V, order=1),
    op(lambda t, *x: attend(t, *x, dropout_p=1.0), Q, K, V),
    op(lambda t, x: attend(t, *heads_of(x), is_causal=True), floats(2, 5, 24), order=1),
    op(lambda t, q, k, v: attend(t, q[:, :, -1:], k, v), *LONG, order=1),
    op(lambda t, *x: attend(t, *x, scale=2.0), *LONG, order=1),
    op(lambda t, *x: attend(t, *x, is_causal=True), *LONG, order=1),
    op(lambda t, *x: attend(t, *x, window(t, 531, 60, 100)), *LONG, order=1),
    op(lambda t, x: attend(t, x, x, x), floats(2, 3, 5, 8, dtype="bfloat16"), order=1),
    error(lambda t, q, k, v: attend(t, q[0, 0, 0], k, v), Q, K, V),
    error(lambda t, q, k, v: attend(t, q[..., :4], k, v), Q, K, V),
    error(lambda t, q, k, v: attend(t, q[0], k[0], v[0, :, :4]), Q, K, V),
    error(lambda t, q, k, v: attend(t, q[:, :2], k, v), Q, K, V),
    error(lambda t, q, k, v: attend(t, q[:, :2], k, v, enable_gqa=True), Q, K, V),
    error(lambda t, q, k, v: attend(t, q.double(), k, v), Q, K, V),
    error(lambda t, *x: attend(t, *x, dropout_p=2), Q, K, V),
    error(lambda t, *x: attend(t, *x), Q, K, V, bools(5, 5)),
    error(lambda t, *x: attend(t, *x), Q, K, V, ints(5, 7)),
    error(lambda t, x: attend(t, x, x, x), ints(5, 7)),
]
