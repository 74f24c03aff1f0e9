"""`torch._foreach_*`, against PyTorch's."""

import pytest
import torch
from parity import compare, like_torch, refusal

NAMES = [name for name in dir(torch) if name.startswith("_foreach_")]
# What follows the first list, `a`, in the calls of each function.
ARGUMENTS = {
    name: calls.split(";")
    for names, calls in {
        "clamp_max clamp_min maximum minimum pow": "b; 2; [2, 3]",
        "mul div": "b; 2; [2, 3]; t.tensor(2.0); scalar=2",
        "add": "b; 2; [2, 3]; b, alpha=3; t.tensor(2.0), alpha=3; other=b",
        "sub": "b; 2; [2, 3]; b, alpha=3",
        "addcdiv addcmul": "b, b; b, b, value=2; b, b, [2, 3]; b, b, t.tensor([2.0, 3])",
        "lerp": "b, 0.3; b, b; b, [0.1, 0.7]; b, weight=0.3",
        "copy": "b; b, non_blocking=True; b, True",
        "norm": "; 1; ord=t.inf; 2, dtype=t.float64",
        "powsum": "; 3",
        "mm": "b",
    }.items()
    for name in names.split()
}


@pytest.mark.parametrize("name", NAMES)
def test_function(name):
    def program(t):
        for arguments in ARGUMENTS.get(name.removeprefix("_foreach_").rstrip("_"), [""]):
            t.manual_seed(0)
            a, b = ([t.rand(2, 2), t.rand(3, 3)] for _ in range(2))
            yield eval(f"t.{name}(a, {arguments})", {"t": t, "a": a, "b": b}), a

    compare(lambda t: list(program(t)))


@like_torch
def test_gradients_and_refusals(t):
    x = [t.tensor([1.0, 2.0], requires_grad=True), t.tensor(3.0, requires_grad=True)]
    results = t._foreach_mul(t._foreach_pow(2.0, x), x)
    return (
        t.autograd.grad(results[0].sum() + results[1], x),
        refusal(lambda: t._foreach_add(x, x[:1])),
        refusal(lambda: t._foreach_neg([])),
        refusal(lambda: t._foreach_neg_(x)),
    )
