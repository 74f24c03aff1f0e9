import math

import pytest
from oracle import N, check, error, floats, op


def clipped(t, function, grads, *arguments, **options):
    params = [t.zeros_like(grad) for grad in grads]
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad
    return getattr(t.nn.utils, function)(iter([*params, t.zeros(2)]), *arguments, **options)


A, B = floats(N, 4, grad=False), floats(5, grad=False)
CASES = [
    op(lambda t, a, b: clipped(t, "clip_grad_norm_", [a, b], 1.5), A, B),
    op(lambda t, a, b: clipped(t, "clip_grad_norm_", [a, b], 1e4), A, B),
    op(lambda t, a, b: clipped(t, "clip_grad_norm_", [a, b], 1, norm_type=1), A, B),
    op(lambda t, a, b: clipped(t, "clip_grad_norm_", [a, b], 1, norm_type="inf"), A, B),
    op(
        lambda t, a, b: clipped(t, "clip_grad_norm_", [a, b], 1),
        floats(3, dtype="float16", grad=False),
        B,
    ),
    op(lambda t, b: clipped(t, "clip_grad_norm_", [b.mul_(math.nan)], 1), B),
    op(lambda t: clipped(t, "clip_grad_norm_", [], 1)),
    op(lambda t, a, b: clipped(t, "clip_grad_value_", [a, b], 0.5), A, B),
    op(lambda t, a: t.nn.utils.get_total_norm(a, 3), floats(N, 4)),
    error(lambda t, b: clipped(t, "clip_grad_norm_", [b / 0], 1, error_if_nonfinite=True), B),
]


@pytest.mark.parametrize("case", CASES)
def test_clip_grad(case):
    check(case)
