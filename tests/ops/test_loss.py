import pytest

import trivet
import trivet.nn.functional as F


def test_a_target_that_broadcasts_is_warned_of():
    with pytest.warns(UserWarning, match=r"mse_loss: the target size \[3\]"):
        F.mse_loss(trivet.ones(3, 1), trivet.ones(3))
