import math

import numpy as np
import pytest
from parity import compare

rng = np.random.default_rng(0)
ARRAYS = [
    *(rng.normal(size=shape) for shape in [(), 5, 40, (3, 12), (2, 2, 3), (2, 1, 2, 2)]),
    *(rng.normal(size=shape) for shape in [1001, (40, 40), (2, 600), (11, 10, 11), (300, 4)]),
    *(np.array([1, 25, -300]) * scale for scale in [1e-5, 0.1, 1, 1e5, 5e6]),
    *map(np.array, [[0.0, -0.0], [1, 1001.0], [0.5, 0, math.nan], [math.inf, -math.inf, 2]]),
    *map(np.array, [[math.nan], [0, 100.0], [1e-3, 10], [1e9, 2e9]]),
    *map(np.zeros, [0, (0, 3), (2, 0)]),
    np.arange(-30, 2000),
    np.arange(-5, 90),
]
DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "bool", "complex64"]
OPTIONS = [
    {},
    {"precision": 1, "linewidth": 30},
    {"sci_mode": True},
    {"sci_mode": False},
    {"threshold": 4, "edgeitems": 1},
    {"profile": "short"},
]


def converted(t, array, dtype):
    if dtype == "complex64":
        return t.tensor(array * (1 - 0.5j)).to(t.complex64)
    return t.tensor(array if "float" in dtype else np.nan_to_num(array, posinf=1, neginf=0)).to(
        getattr(t, dtype)
    )


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_contents(dtype, options):
    def program(t):
        t.set_printoptions(**options)
        try:
            return [repr(converted(t, array, dtype)) for array in ARRAYS]
        finally:
            t.set_printoptions(profile="default")

    compare(program)


def test_notes():
    def program(t):
        class Image(t.Tensor):
            pass

        leaves = [t.ones(size, dtype=t.float64, requires_grad=True) for size in range(25)]
        meta = [t.empty(2, 3, device="meta", dtype=dtype) for dtype in (t.float32, t.int64)]
        others = [t.ones(2, 2).as_subclass(Image), t.nn.Parameter(t.ones(2, 2))]
        return [str(x) for x in [*leaves, *(x * 2 for x in leaves), *meta, *others]]

    compare(program)


def test_format():
    compare(lambda t: [f"{t.tensor(0.5):.3f} {t.tensor(3):4d} {t.tensor(1.5)} {t.ones(1)}"])
