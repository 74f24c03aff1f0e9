"""A loss on a second derivative needs these. PyTorch's are wrong, so differences are the oracle."""

import pytest

import trivet
import trivet.nn.functional as F

NORMS = {
    "layer": lambda x: F.layer_norm(x, (4,)),
    "batch": lambda x: F.batch_norm(x, None, None, training=True),
}


@pytest.mark.parametrize("name", NORMS)
def test_norm(name):
    trivet.manual_seed(0)
    x, first, second = trivet.randn(3, 3, 4, dtype=trivet.float64)

    def second_derivative(x):
        (slope,) = trivet.autograd.grad(NORMS[name](x), x, first, create_graph=True)
        return trivet.autograd.grad(slope, x, second, create_graph=True)[0]

    assert trivet.autograd.gradcheck(second_derivative, (x.clone().requires_grad_(),))
