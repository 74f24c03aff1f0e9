import math

import numpy as np
import pytest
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


@like_torch
def test_assert_close_options(t):
    x, close = t.arange(6.0).view(2, 3), t.testing.assert_close
    close(x, x.t().contiguous().t())
    close(1, 1.0, check_dtype=False)
    close(x * 1j, x * 1j + 1e-6)
    close(t.nn.Parameter(x), x)
    with pytest.raises(AssertionError, match=r"^mine$"):
        close(x, -x, msg="mine")
    with pytest.raises(AssertionError, match=r"^first: \w"):
        close(x, -x, msg=lambda text: f"first: {text}")
    return (
        refusal(lambda: close(x, x.t().contiguous().t(), check_stride=True)),
        refusal(lambda: close(t.nn.Parameter(x), x, allow_subclasses=False)),
        refusal(lambda: close(x, x.to("meta"))),
        refusal(lambda: close(True, False)),
        refusal(lambda: close("a", "a")),
        refusal(lambda: close(None, 1)),
    )


@like_torch
def test_assert_allclose_is_looser(t):
    x = t.tensor([1.0, math.nan])
    t.testing.assert_allclose(x, [1.00005, math.nan])
    return refusal(lambda: t.testing.assert_allclose(x, x + 1e-3))


@like_torch
def test_make_tensor(t):
    def made(dtype, **options):
        return t.testing.make_tensor(3, 7, dtype=dtype, device="cpu", **options)

    t.manual_seed(0)
    strided = made(t.float64, low=1, high=2, noncontiguous=True, requires_grad=True)
    return (
        [made(dtype) for dtype in (t.float32, t.int64, t.uint8, t.bool, t.complex64)],
        made(t.int32, low=0, high=2, exclude_zero=True),
        (strided, strided.stride(), strided.is_leaf),
        refusal(lambda: made(t.int64, requires_grad=True)),
        refusal(lambda: made(t.float32, low=2, high=1)),
    )
