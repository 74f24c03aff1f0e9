import pytest

import trivet


@pytest.mark.parametrize("batch", [(6,), (2, 3)])
@pytest.mark.parametrize("column_major", [False, True])
def test_a_weights_gradient_has_the_weights_layout(batch, column_major):
    weight = (trivet.ones(4, 5).t() if column_major else trivet.ones(5, 4)).requires_grad_()
    x = trivet.ones(*batch, 4)
    for y in (trivet.nn.functional.linear(x, weight), x @ weight.t()):
        (gradient,) = trivet.autograd.grad(y.sum(), weight)
        assert gradient.stride() == weight.stride()
