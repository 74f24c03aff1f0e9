import trivet


def test_rrelu_draws_a_slope_for_each_element():
    slopes = -trivet.nn.functional.rrelu(-trivet.ones(1000), 0.1, 0.3, training=True)
    assert 0.1 <= slopes.min() < 0.11
    assert 0.29 < slopes.max() <= 0.3
