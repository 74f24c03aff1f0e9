"""Checks op cases with real PyTorch as the oracle.

Trivet runs on the CPU, or on the device that `pytest --device` names. The notation of a case, and
what is compared, are those of `trivet.selftest`.
"""

# The tests import the notation from here.
# ruff: noqa: F401

import pytest
import torch

import trivet
from trivet.selftest import comparison
from trivet.selftest.comparison import TOLERANCE, to_numpy
from trivet.selftest.forms import SMALL, differentiate, dtype_name, flatten, make_tensor
from trivet.selftest.notation import Framework, N, bools, error, floats, indices, ints, op, positive

target = comparison.Target()


def check(case, skipping=()):
    comparison.check(case, torch, target, skipping)


def assert_same(got, want, where="", strides=False):
    """Compares a Trivet tensor or plain value with PyTorch's."""
    comparison.compare_value(got, want, where, target, strides)


def assert_same_error(function):
    """`function` takes a framework, and must raise the same class with both."""
    with pytest.raises(Exception) as refusal:
        function(torch)
    with pytest.raises(refusal.type):
        function(trivet)
