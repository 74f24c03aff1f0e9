import io

import numpy as np
import pytest
import torch
from oracle import to_numpy

import trivet

WOLFE = {"line_search_fn": "strong_wolfe"}


def rosenbrock(x, y):
    return (100 * (y - x**2) ** 2 + (1 - x) ** 2).sum()


def bumpy(x, y):
    return ((3 * x).sin() * y.cos() + 0.1 * (x**4 + y**2)).sum()


def shallow(x, y):
    return 1e-3 * ((x - 40) ** 2 + (y + x).abs()).sum()


def start(t):
    values = ([-1.2, 0.5, 2.0], [1.0, -0.7, 0.3], [4.0])  # the last one is unused
    return [t.tensor(value, dtype=t.float64, requires_grad=True) for value in values]


def minimize(optimizer, function, steps):
    """Every point at which the closure is called, and what each step returns."""
    x, y, _ = optimizer.param_groups[0]["params"]
    log = []

    def closure():
        optimizer.zero_grad()
        log.extend([*x.tolist(), *y.tolist()])
        loss = function(x, y)
        loss.backward()
        return loss

    for _ in range(steps):
        log.append(optimizer.step(closure).item())
    state = optimizer.state[x]
    return [*log, *x.tolist(), state["n_iter"], state["func_evals"]]


@pytest.mark.parametrize("function", [rosenbrock, bumpy, shallow])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 5},
        {"lr": 0.1, "history_size": 2, "max_eval": 4},
        {"lr": 0.1, "tolerance_grad": 0.5, "max_iter": 6},
        {**WOLFE, "max_iter": 8},
        {**WOLFE, "lr": 50, "max_iter": 4, "max_eval": 30},
        {
            **WOLFE,
            "lr": 0.05,
            "max_iter": 3,
        },  # any shorter, and rounding decides how far it extends
        {**WOLFE, "tolerance_change": 1e-2},
    ],
    ids=str,
)
def test_visits_the_same_points(function, options):
    got, want = (minimize(t.optim.LBFGS(start(t), **options), function, 2) for t in (trivet, torch))
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("saver", "loader"), [(torch, trivet), (trivet, torch)])
def test_checkpoint_crosses_frameworks(saver, loader):
    params, file = start(saver), io.BytesIO()
    first = saver.optim.LBFGS(params, max_iter=5, **WOLFE)
    minimize(first, rosenbrock, 1)
    saver.save((params, first.state_dict()), file)
    params, state = loader.load(io.BytesIO(file.getvalue()))
    second = loader.optim.LBFGS(params)
    second.load_state_dict(state)
    np.testing.assert_allclose(minimize(second, rosenbrock, 1), minimize(first, rosenbrock, 1))


def test_fits_a_transposed_complex_parameter():
    target = trivet.tensor([[1 + 2j, -1j, 3], [0.5, 2 - 1j, 1j]])
    z = trivet.zeros(3, 2, dtype=trivet.complex64).t().requires_grad_()
    optimizer = trivet.optim.LBFGS([z], **WOLFE)

    def closure():
        optimizer.zero_grad()
        loss = trivet.view_as_real(z - target).square().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    np.testing.assert_allclose(to_numpy(z), to_numpy(target), atol=1e-5)
