import pytest

import trivet


def test_dropout_keeps_the_mean_of_the_weights():
    trivet.manual_seed(0)
    zeros = trivet.zeros(200, 4)
    attention = trivet.nn.functional.scaled_dot_product_attention
    weights = attention(zeros, zeros, 200 * trivet.eye(200), dropout_p=0.25)
    assert (weights == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert weights.mean().item() == pytest.approx(1, abs=0.02)
