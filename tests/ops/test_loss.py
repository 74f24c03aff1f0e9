import pytest

import trivet
import trivet.nn.functional as F


def test_a_target_that_broadcasts_is_warned_of():
    with pytest.warns(UserWarning, match=r"mse_loss: the target size \[3\]"):
        F.mse_loss(trivet.ones(3, 1), trivet.ones(3))


def test_ctc_loss_takes_targets_from_the_host():
    log_probs = trivet.zeros(4, 2, 3, device="meta")
    losses = F.ctc_loss(log_probs, trivet.tensor([[1], [2]]), [4, 3], [1, 1], reduction="none")
    assert (losses.device.type, losses.shape) == ("meta", (2,))
