import math

import numpy as np
import pytest
import torch

import trivet
from trivet.selftest.cases.math import FUNCTIONS


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"sinc", "logit"}))
def test_accuracy_over_the_whole_range(name, dtype):
    """Within a few units in the last place of the float64 answer, NaN and infinity included."""
    magnitudes = np.concatenate([np.geomspace(1e-30, 1e30, 3001), np.linspace(0, 750, 7501)])
    x = np.concatenate([magnitudes, -magnitudes, [math.inf, -math.inf, math.nan]]).astype(dtype)
    with np.errstate(all="ignore"):
        # PyTorch's sinh and cosh overflow early, at 709.8.
        oracle = getattr(np if name in ("sinh", "cosh") else torch, name)
        want = oracle(torch.from_numpy(x).double()).numpy().astype(dtype)
    got = getattr(trivet, name)(trivet.from_numpy(x)).numpy()
    limits = np.finfo(dtype)
    np.testing.assert_allclose(got, want, rtol=6 * limits.eps, atol=limits.tiny)
