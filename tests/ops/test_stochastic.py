import pytest
from oracle import N, check, error, floats, op

import trivet

CASES = [
    op(lambda t, x: t.F.rrelu(x), floats(N, 5)),
    op(lambda t, x: t.F.rrelu(x * 1, 0.2, 0.2, training=True, inplace=True), floats(N, 5)),
    op(lambda t, x: t.F.gumbel_softmax(x, tau=0.5), floats(N, 5)),
    op(lambda t, x: t.F.gumbel_softmax(x, hard=True, dim=0), floats(4, 5)),
    error(lambda t, x: t.F.rrelu(x, 0.5, 0.1), floats(5)),
]


def test_rrelu_draws_a_slope_for_each_element():
    slopes = -trivet.nn.functional.rrelu(-trivet.ones(1000), 0.1, 0.3, training=True)
    assert 0.1 <= slopes.min() < 0.11
    assert 0.29 < slopes.max() <= 0.3


@pytest.mark.parametrize("case", CASES)
def test_stochastic(case):
    check(case)
