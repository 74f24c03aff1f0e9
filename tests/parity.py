"""Tests of behaviour that run once with each framework, and compare what they return."""

import warnings

import torch
from oracle import assert_same

import trivet


def assert_alike(got, want, where="result"):
    if isinstance(want, (tuple, list)):
        assert isinstance(got, (tuple, list)) and len(got) == len(want), f"{where}: {got}, {want}"
        for i, (own, peer) in enumerate(zip(got, want, strict=True)):
            assert_alike(own, peer, f"{where}[{i}]")
        return
    assert_same(got, want, f"{where}: {got!r}, expected {want!r}")
    if isinstance(want, torch.Tensor):
        assert got.requires_grad == want.requires_grad, f"{where}: requires_grad"
    else:
        assert type(got) is type(want), f"{where}: {got!r}, expected {want!r}"


def compare(program):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        want = program(torch)
        assert want is not None, "the program must return what it observed"
        assert_alike(program(trivet), want)


def like_torch(program):
    """Turns a function of the framework into a test."""

    def test():
        compare(program)

    return test


def refusal(action):
    """The name of the class of exception that `action` must raise."""
    try:
        action()
    except Exception as error:
        return type(error).__name__
    raise AssertionError("nothing was raised")
