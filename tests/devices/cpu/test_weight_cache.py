"""A weight that is used again and again keeps a packed copy, which no write may leave stale."""

import ctypes

import numpy as np
import pytest

import trivet
from trivet.nn import functional as F

USES = 4  # the third makes the copy, and the fourth reads it


def integers(*sizes):
    """Their products are exact, but for Winograd's."""
    return trivet.tensor(np.random.default_rng(0).integers(-3, 4, sizes), dtype=trivet.float32)


LAYERS = {
    "linear": (F.linear, (200, 300), (130, 300)),
    "strided convolution": (lambda x, w: F.conv2d(x, w, None, 2, 1), (2, 80, 9, 9), (96, 80, 3, 3)),
    "winograd": (lambda x, w: F.conv2d(x, w, None, 1, 1), (4, 64, 16, 16), (64, 64, 3, 3)),
}


def through_numpy(weight):
    weight.numpy()[0] += 1


def by_an_optimizer(weight):
    parameter = trivet.nn.Parameter(weight)
    parameter.grad = trivet.ones_like(weight)
    trivet.optim.SGD([parameter], lr=1).step()


WRITES = {
    "in place": lambda weight: weight.mul_(2),
    "one element": lambda weight: weight.view(-1).__setitem__(5, 100),
    "through data": lambda weight: weight.data.add_(1),
    "in graph mode": trivet.compile(lambda weight: weight.neg_()),
    "at random": lambda weight: weight.normal_(),
    "through a pointer": lambda weight: ctypes.memset(weight.data_ptr(), 0, 64),
    "through NumPy": through_numpy,
    "by an optimizer": by_an_optimizer,
}


def assert_follows(layer, x, weight):
    expected = layer(x, weight.clone())
    for _ in range(USES):
        assert trivet.equal(layer(x, weight), expected)


@pytest.fixture(params=LAYERS)
def case(request):
    layer, input_sizes, weight_sizes = LAYERS[request.param]
    return layer, integers(*input_sizes), integers(*weight_sizes)


@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_seen(case, write):
    layer, x, weight = case
    before = layer(x, weight.clone())
    assert_follows(layer, x, weight)
    WRITES[write](weight)
    assert not trivet.equal(layer(x, weight), before)
    assert_follows(layer, x, weight)


def test_memory_that_numpy_holds_is_read_anew(case):
    layer, x, weight = case
    for tensor, array in [
        (weight, weight.numpy()),
        (trivet.from_numpy(own := np.array(weight)), own),
    ]:
        assert_follows(layer, x, tensor)
        array += 1
        assert_follows(layer, x, tensor)


def test_views_of_one_storage_have_their_own_copies(case):
    layer, x, weight = case
    both = trivet.stack([weight, weight + 1])
    for view in (both[0], both[1], both[1, :-16], both[0]):
        assert_follows(layer, x, view)
