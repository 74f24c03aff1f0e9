import pytest
import torch
from oracle import assert_same

import trivet

pytestmark = pytest.mark.filterwarnings("ignore")


def initialized(t, source):
    t.manual_seed(0)
    result = eval(
        source, {**vars(t.nn.init), "t": t, "w": lambda *sizes: t.nn.Parameter(t.ones(sizes))}
    )
    return result, t.rand(1)  # the next draw shows that equally many were taken


@pytest.mark.parametrize(
    "source",
    [
        "uniform_(w(5, 7), -1, 3)",
        "normal_(w(5, 7), 1, 0.1)",
        "constant_(w(3), 0.5)",
        "zeros_(w(3))",
        "ones_(w(3))",
        "eye_(w(3, 4))",
        "dirac_(w(6, 2, 3, 4), 2)",
        "dirac_(w(2, 3, 3))",
        "xavier_uniform_(w(5, 7, 2), 2)",
        "xavier_normal_(w(5, 7))",
        "kaiming_uniform_(w(5, 7, 2), 0.2)",
        "kaiming_normal_(w(5, 7, 2), mode='fan_out', nonlinearity='relu')",
        "kaiming_uniform_(w(5, 0))",
        "trunc_normal_(w(9, 7), std=0.02)",
        "trunc_normal_(w(9, 7))",
        "trunc_normal_(w(9, 7), a=0, b=0.8)",
        "trunc_normal_(w(9, 7), a=0, b=0.9)",
        "trunc_normal_(w(9, 7), 1, 2, 4, 6)",
        "orthogonal_(w(7, 3), 2)",
        "orthogonal_(w(3, 4, 2))",
        "sparse_(w(9, 4), 0.3)",
        "normal_(w(20), generator=t.Generator().manual_seed(3))",
        "kaiming_normal(w(5, 7), mode='fan_out')",
        "constant(w(2), 3)",
        "calculate_gain('tanh')",
        "calculate_gain('leaky_relu', 0.2)",
        "calculate_gain('conv2d')",
    ],
)
def test_draws_as_pytorch_does(source):
    for got, want in zip(initialized(trivet, source), initialized(torch, source), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize(
    "source",
    [
        "xavier_normal_(w(3))",
        "eye_(w(2, 2, 2))",
        "dirac_(w(3, 3, 3), 2)",
        "kaiming_normal_(w(3, 3), mode='fan')",
        "calculate_gain('gelu')",
        "calculate_gain('leaky_relu', 'a')",
    ],
)
def test_refuses_bad_arguments(source):
    for t in (torch, trivet):
        with pytest.raises(ValueError):
            initialized(t, source)


def test_layers_call_a_patched_initializer(monkeypatch):
    monkeypatch.setattr(trivet.nn.init, "kaiming_uniform_", lambda tensor, a: tensor.data.fill_(7))
    assert trivet.nn.Conv2d(1, 1, 1).weight.item() == 7
