import math

import numpy as np
from parity import like_torch, refusal


@like_torch
def test_assert_close(t):
    x, nan, close = t.tensor([1.0, 2.0]), t.tensor(math.nan), t.testing.assert_close
    close({"a": [x, None, 1.0]}, {"a": (x + 1e-6, None, 1.0)})
    close(np.ones(2), np.ones(2) + 1e-8)
    close(nan, nan, equal_nan=True)
    close(x, x.double() + 0.1, rtol=0, atol=0.2, check_dtype=False)
    far = [(x, x + 1e-3), (x, x[None]), (x, x.double()), (nan, nan), (x.long(), x.long() + 1)]
    far += [([x], [x, x]), ({"a": x}, {"b": x}), (1.0, 1.000001), (x, 1.0)]
    refusals = [refusal(lambda pair=pair: close(*pair)) for pair in far]
    return refusals, refusal(lambda: close(x, x, rtol=0))
