import numpy as np
import pytest

import trivet
import trivet.nn.functional as F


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
