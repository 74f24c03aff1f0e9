import pytest
import torch
from oracle import assert_same

import trivet


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        lambda swa: {},
        lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.8)},
        lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.8)},
        lambda swa: {"avg_fn": lambda average, value, count: (average + value * count) / 4},
    ],
)
def test_averaged_model(options, use_buffers):
    def run(t):
        t.manual_seed(0)
        swa, model = t.optim.swa_utils, t.nn.Sequential(t.nn.Linear(3, 4), t.nn.BatchNorm1d(4))
        averaged = swa.AveragedModel(model, use_buffers=use_buffers, **options(swa))
        for _ in range(4):
            t.nn.init.uniform_(model[0].weight)
            model(t.rand(5, 3))
            averaged.update_parameters(model)
        before = {f"before {key}": value.clone() for key, value in averaged.state_dict().items()}
        swa.update_bn([(t.rand(5, 3), None) for _ in range(3)], averaged)
        return before | averaged.state_dict()

    got, want = run(trivet), run(torch)
    assert list(got) == list(want)
    for key, value in want.items():
        assert_same(got[key], value, key)
