"""What `jit.script` gives computes what PyTorch's compiled form does."""

# TorchScript knows only the older spellings of types.
# ruff: noqa: UP006, UP035, UP045

from typing import Dict, List, Optional, Tuple

import pytest
from parity import like_torch, refusal

import trivet

pytestmark = pytest.mark.filterwarnings("ignore")


@like_torch
def test_a_function_with_control_flow(t):
    @t.jit.script
    def halved(x, limit: float) -> Tuple[int, List[int]]:
        steps = 0
        while bool(x.sum() > limit):
            x, steps = x / 2, steps + 1
        return steps, list(x.shape)

    return halved(t.ones(8), 1.0), halved(t.ones(3), limit=5.0)


@like_torch
def test_a_scripted_module_trains_the_originals_weights(t):
    t.manual_seed(0)
    model, x = t.nn.Sequential(t.nn.Linear(2, 3), t.nn.Tanh()), t.randn(4, 2)
    scripted = t.jit.script(model)
    scripted(x).sum().backward()
    t.optim.SGD(scripted.parameters(), 0.1).step()
    with t.jit.optimized_execution(False):
        return model(x), list(scripted.state_dict()), t.jit.freeze(scripted.eval())(x)


@like_torch
def test_helpers_outside_a_compiled_function(t):
    x, holds = t.ones(1), t.jit.isinstance
    return (
        t.jit.wait(t.jit.fork(t.add, x, x, alpha=2)),
        [holds(value, List[t.Tensor]) for value in ([x], [1], x)],
        [holds(value, Optional[int]) for value in (None, 1, 1.5)],
        [holds(value, Dict[str, int]) for value in ({"a": 1}, {"a": x})],
        [holds(value, Tuple[int, float]) for value in ((1, 1.5), (1,), (1, 1))],
        refusal(lambda: holds([], List)),
    )


def test_saving_a_scripted_module_says_what_to_do_instead():
    with pytest.raises(AttributeError, match=r"Trivet lacks TorchScript.*jit\.trace"):
        trivet.jit.script(trivet.nn.ReLU()).save("unused.pt")
