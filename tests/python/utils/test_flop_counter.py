import pytest
import torch
import torch.utils.flop_counter

import trivet
from trivet.utils.flop_counter import FlopCounterMode


def counts(t, device, backward):
    nn = t.nn
    with t.device(device):
        head = nn.Sequential(nn.Flatten(), nn.Linear(96, 5), nn.Tanh())
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ConvTranspose2d(4, 6, 2, groups=2), head)
        x = t.ones(2, 3, 5, 5)
    with t.utils.flop_counter.FlopCounterMode(display=False) as counter:
        y = model(x) * 2 + 1
        loss = (y @ y.T).sum()
        if backward:
            loss.backward()
    return {name: sum(ops.values()) for name, ops in counter.get_flop_counts().items()}


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_forward_counts_equal_pytorchs(device):
    assert counts(trivet, device, False) == counts(torch, device, False)


def test_backward_counts_go_to_the_module_of_the_forward_op():
    forward, both = (counts(trivet, "cpu", backward) for backward in (False, True))
    assert both["Sequential.0"] == 2 * forward["Sequential.0"]  # the input needs no gradient
    assert both["Sequential.1"] == 3 * forward["Sequential.1"]
    assert both["Sequential.2.1"] == 3 * forward["Sequential.2.1"]
    assert both["Global"] == 3 * forward["Global"] - forward["Sequential.0"]


def test_table_stops_at_its_depth(capsys):
    model = trivet.nn.Sequential(trivet.nn.Sequential(trivet.nn.Linear(100, 10)))
    with FlopCounterMode(depth=2) as counter:
        model(trivet.ones(1, 100))
    table = capsys.readouterr().out
    assert counter.get_total_flops() == 2000
    assert table.splitlines()[1].split() == ["Global", "2.000K", "100.00%"]
    assert "Sequential.0 " in table
    assert "Sequential.0.0" not in table
