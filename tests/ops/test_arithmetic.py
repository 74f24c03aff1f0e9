import itertools

import pytest
import torch
from oracle import dtype_name

import trivet

DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex128",
]


@pytest.mark.parametrize("first", DTYPES)
def test_promotion_is_pytorchs(first):
    def products(t):
        for second, shapes in itertools.product(DTYPES, itertools.product([(), (1,)], repeat=2)):
            if {first, second} == {"float16", "complex128"}:
                continue  # PyTorch's answer can be complex32, which Trivet does not have
            a = t.ones(shapes[0], dtype=getattr(t, first))
            b = t.ones(shapes[1], dtype=getattr(t, second))
            yield [dtype_name(a * other) for other in (b, True, 2, 0.5)]

    assert list(products(trivet)) == list(products(torch))


def test_the_lowest_integer_over_minus_one_wraps():
    lowest = trivet.tensor([-(2**63)])
    assert (lowest // -1).item() == -(2**63)
    assert (lowest % -1).item() == 0


def test_an_overlapping_source_is_read_before_it_is_written():
    values = trivet.arange(2000)
    values[1:] += values[:-1]
    assert values[1:].tolist() == list(range(1, 3998, 2))
