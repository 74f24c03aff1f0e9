import numpy as np
import pytest
from layer_forms import convolved, last
from oracle import N, check, error, floats, ints, op, positive

import trivet
import trivet.nn.functional as F

IMAGE, CHANNELS = floats(N, 6, 5, 4), floats(6)
AFFINE = (IMAGE, CHANNELS, CHANNELS)
RUNNING = (floats(6, grad=False), positive(6, grad=False))


def train(t, x, *parameters):
    return t.F.batch_norm(x, None, None, *parameters, training=True)


CASES = [
    op(lambda t, x, w, b, m, v: t.F.batch_norm(x, m, v, w, b, True, 0.3), *AFFINE, *RUNNING),
    op(lambda t, x, w, b, m, v: t.F.batch_norm(x, m, v, w, b), *AFFINE, *RUNNING),
    op(lambda t, x, m, v: t.F.batch_norm(x, m, v, eps=0), IMAGE, *RUNNING),
    op(lambda t, x, w: train(t, x, w), floats(N, 6), CHANNELS),
    op(lambda t, x, w, b: train(t, x.detach(), w, b), floats(2, 6, N), CHANNELS, CHANNELS),
    op(lambda t, x: train(t, x), floats(1, 3, N, 2, 3)),
    op(lambda t, x, w, b: train(t, last(t, x), w, b), *AFFINE),
    op(lambda t, x, w, b: train(t, convolved(t, x), w, b).flatten(1), *AFFINE),
    op(lambda t, x, w, b: train(t, x, w, b).add_(1).mul_(2), *AFFINE),
    op(lambda t, x, w: train(t, x, w.float()), floats(4, 6, 9, dtype="float16"), CHANNELS, order=0),
    op(lambda t, x, w, b: t.F.instance_norm(x, weight=w, bias=b), *AFFINE),
    op(lambda t, x, m, v: t.F.instance_norm(last(t, x), m, v), floats(3, 6, 5, 4), *RUNNING),
    op(lambda t, x, w, b, m, v: t.F.instance_norm(x, m, v, w, b, False), *AFFINE, *RUNNING),
    op(lambda t, x, w, b: [t.F.group_norm(x, groups, w, b) for groups in (1, 2, 6)], *AFFINE),
    op(lambda t, x, w, b: t.F.group_norm(last(t, x), 3, w, b, 0.1), *AFFINE),
    op(lambda t, x, w, b: t.group_norm(convolved(t, x), 3, w, b), *AFFINE),
    op(lambda t, x: t.F.group_norm(x, 2), floats(N, 16)),
    error(lambda t, x: train(t, x), floats(1, 3)),
    error(lambda t, x: train(t, x), ints(2, 3)),
    error(lambda t, x, w: train(t, x, w), IMAGE, floats(5)),
    error(lambda t, x, w: train(t, x, w), IMAGE, floats(6, dtype="float64")),
    error(lambda t, x: t.F.batch_norm(x, None, None), IMAGE),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, None, training=True), IMAGE, *RUNNING),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v), floats(2, 5), *RUNNING),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v), *AFFINE),
    error(lambda t, x, m, v: t.F.batch_norm(x, m, v, eps=-1), IMAGE, *RUNNING),
    error(lambda t, x: t.F.instance_norm(x), floats(2, 3, 1)),
    error(lambda t, x: t.F.instance_norm(x, use_input_stats=False), IMAGE),
    error(lambda t, x: t.F.group_norm(x, 4), IMAGE),
    error(lambda t, x: t.F.group_norm(x, -2), IMAGE),
    error(lambda t, x: t.F.group_norm(x, 2), CHANNELS),
    error(lambda t, x: t.F.group_norm(x, 6), floats(1, 6)),
]


@pytest.mark.parametrize("case", CASES)
def test_channel_norm(case):
    check(case)


def running_variance(values):
    mean, variance = trivet.zeros(values.shape[1]), trivet.zeros(values.shape[1])
    F.batch_norm(trivet.from_numpy(values), mean, variance, training=True, momentum=1.0)
    return variance.numpy()


@pytest.mark.parametrize("outliers", [0, 1, 4000])
def test_small_variance_survives_a_large_mean(outliers):
    values = np.random.default_rng(0).normal(1000, 0.01, (64_000, 3)).astype(np.float32)
    values[:outliers] -= 5
    exact = values.astype(np.float64).var(0, ddof=1)
    np.testing.assert_allclose(running_variance(values), exact, rtol=2e-5)


def test_half_variance_may_exceed_the_half_range():
    values = 16.0 * np.random.default_rng(0).integers(-60, 61, (8, 3, 50))
    exact = (values - values.mean((0, 2), keepdims=True)) / values.std((0, 2), keepdims=True)
    result = F.batch_norm(trivet.from_numpy(values).half(), None, None, training=True)
    np.testing.assert_allclose(result.float().numpy(), exact, atol=2e-3)
