import pytest
from oracle import N, check, error, floats, indices, ints, op

CASES = [
    op(lambda t, x: (x.flip(0), x.flip(0, 2), t.flip(x, dims=[-1]), x.flip([])), floats(N, 3, 4)),
    op(lambda t, x: (x.fliplr(), t.flipud(x)), floats(N, 3, dtype="complex64")),
    op(lambda t, x: (x.flip(0), x.roll(1), x.repeat(2, 1), x.tile(())), floats()),
    op(lambda t, x: x.expand(2, 3).flip(1), ints(3)),
    op(lambda t, x: [x.rot90(k) for k in range(-1, 4)], floats(N, 4)),
    op(lambda t, x: t.rot90(x, 1, (-1, 1)), floats(2, 3, 4)),
    op(lambda t, x: (x.roll(1), x.roll(-7, 1), t.roll(x, (1, 4), dims=(0, -1))), floats(N, 3, 4)),
    op(lambda t, x: (x.repeat(2, 3), x.repeat([2, 1, 1]), x.repeat(0, 1)), floats(N, 2)),
    op(lambda t, x: (x.tile(2), t.tile(x, (2, 1, 3))), ints(N, 2)),
    op(lambda t, x: (x.repeat_interleave(2), x.repeat_interleave(3, dim=0)), floats(N, 2)),
    op(lambda t, x, r: x.repeat_interleave(r, 0), floats(N, 2), indices(N, bound=4)),
    op(lambda t, x: t.repeat_interleave(x, t.tensor([2]), 1, output_size=6), floats(N, 3)),
    op(lambda t, r: t.repeat_interleave(r), indices(N, bound=3, dtype="int32")),
    op(lambda t, a, b: t.broadcast_tensors(a, b), floats(N, 1), ints(3)),
    op(lambda t, a, b, c: t.meshgrid(a, b, c, indexing="ij"), floats(N), floats(2), floats()),
    op(lambda t, a, b: (t.meshgrid([a, b], indexing="xy"), t.meshgrid(a)), floats(N), floats(2)),
    op(lambda t, a, b: (t.cartesian_prod(a, b, b), t.cartesian_prod(a)), floats(N), floats(2)),
    error(lambda t, x: x.flip(0, 0), floats(2)),
    error(lambda t, x: x.flip(1), floats(2)),
    error(lambda t, x: x.fliplr(), floats(2)),
    error(lambda t, x: x.rot90(), floats(2)),
    error(lambda t, x: x.rot90(1, (1, -1)), floats(2, 2)),
    error(lambda t, x: x.roll((1, 1), (0,)), floats(2)),
    error(lambda t, x: x.roll(1, 1), floats(2)),
    error(lambda t, x: x.repeat(2), floats(2, 2)),
    error(lambda t, x: x.repeat(-1), floats(2)),
    error(lambda t, x: x.repeat(2**40, 2**40), floats(2)),
    error(lambda t, x: x.repeat_interleave(-1), floats(2)),
    error(lambda t, x: x.repeat_interleave(2, output_size=3), floats(2)),
    error(lambda t, x: x.repeat_interleave(t.tensor([1, -1])), floats(2)),
    error(lambda t, x: x.repeat_interleave(t.tensor([1, 1, 1])), floats(2)),
    error(lambda t, a, b: t.broadcast_tensors(a, b), floats(2), floats(3)),
    error(lambda t, a, b: t.meshgrid(a, b), floats(2), ints(2)),
    error(lambda t, a: t.meshgrid(a, a), floats(2, 2)),
    error(lambda t, a: t.meshgrid(a, a, indexing="ji"), floats(2)),
]


@pytest.mark.parametrize("case", CASES)
def test_rearrange(case):
    check(case)
