import math

import pytest
from oracle import check, error, floats, ints, op
from parity import like_torch, refusal

import trivet

SQUARE, TALL, WIDE = floats(2, 3, 3), floats(5, 3), floats(2, 3, 5)


def steady(t, x):
    """Far from singular."""
    return x + 5 * t.eye(3, dtype=x.dtype)


def positive_definite(t, x):
    return steady(t, x @ x.mT)


def unsigned(factors):
    """Without the signs of the vectors, which are arbitrary."""
    return [factor.abs() for factor in factors]


def case(function, *inputs, order=2):
    # PyTorch leaves its factors in LAPACK's column-major order, which it does not document.
    return op(function, *inputs, strides=False, order=order)


CASES = [
    case(lambda t, a, b, c: [t.linalg.qr(x) for x in (a, b, c)], SQUARE, TALL, WIDE),
    case(lambda t, x: t.linalg.qr(x, "complete"), floats(5, 3, grad=False)),
    case(lambda t, x: t.linalg.qr(x, "r"), floats(5, 3, grad=False)),
    case(lambda t, x: t.linalg.inv(steady(t, x)), SQUARE),
    case(lambda t, a, b: t.linalg.solve(steady(t, a), b), SQUARE, floats(3, 2)),
    case(lambda t, a, b: t.linalg.solve(steady(t, a), b), SQUARE, floats(2, 3)),
    case(lambda t, a, b: t.linalg.solve(steady(t, a), b, left=False), SQUARE, floats(4, 3)),
    case(lambda t, x: (t.linalg.det(x), t.linalg.slogdet(steady(t, x)).logabsdet), SQUARE),
    case(lambda t, x: t.linalg.cholesky(positive_definite(t, x)), SQUARE),
    case(lambda t, x: t.linalg.cholesky(positive_definite(t, x), upper=True), SQUARE),
    case(lambda t, x: unsigned(t.linalg.eigh(x + x.mT)), SQUARE),
    case(lambda t, x: t.linalg.eigvalsh(x, "U"), SQUARE),
    case(lambda t, x: unsigned(t.linalg.svd(x, full_matrices=False)), TALL),
    case(lambda t, x: unsigned(t.linalg.svd(x, full_matrices=False)), WIDE),
    case(lambda t, x: (t.linalg.svdvals(x), t.linalg.pinv(x), t.linalg.matrix_rank(x)), TALL),
    case(lambda t, x: [t.linalg.vector_norm(x, p, -1) for p in (2, 1, 3, math.inf)], WIDE),
    case(lambda t, x: [t.linalg.norm(x, p) for p in (None, "fro", "nuc", 1, -2, math.inf)], TALL),
    case(lambda t, x: (t.linalg.norm(x, 1, (2, 0), True), t.linalg.norm(x, dim=1)), WIDE),
    case(lambda t, a, b: t.linalg.lstsq(a, b, driver="gelsd").solution, TALL, floats(5, 2)),
    case(lambda t, a: t.linalg.lstsq(a, a[:, 0] ** 2, driver="gelsd"), floats(5, 3, grad=False)),
    case(lambda t, a, b: t.linalg.solve_triangular(steady(t, a), b, upper=True), SQUARE, WIDE),
    case(lambda t, a: t.linalg.solve_triangular(a, a, upper=False, unitriangular=True), SQUARE),
    case(lambda t, x: [t.matrix_power(steady(t, x) / 5, n) for n in (-2, 1, 5)], SQUARE),
    case(lambda t, x: (steady(t, x).inverse(), steady(t, x).logdet(), t.det(x)), SQUARE),
    case(lambda t, x: x.pinverse(), WIDE),
    case(lambda t, a, b: t.linalg.cross(a, b), floats(3, 3), floats(3, 3)),
    error(lambda t, x: t.linalg.qr(x), floats(3)),
    error(lambda t, x: t.linalg.qr(x), ints(3, 3)),
    error(lambda t, x: t.linalg.qr(x, "half"), TALL),
    error(lambda t, x: t.linalg.inv(x), TALL),
    error(lambda t, a, b: t.linalg.solve(a, b), SQUARE, TALL),
    error(lambda t, x: t.linalg.norm(x, 2), WIDE),
]


@pytest.mark.parametrize("case", CASES)
def test_linalg(case):
    check(case)


@like_torch
def test_an_unfit_matrix_has_its_own_error(t):
    for function in (t.linalg.inv, t.linalg.cholesky):
        with pytest.raises(t.linalg.LinAlgError):
            function(t.zeros(2, 2))
    return refusal(t.linalg.qr(t.ones(3, 2, requires_grad=True), "complete").Q.sum().backward)


def test_the_gradient_of_a_zero_determinant_is_the_cofactors():
    x = trivet.tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
    trivet.linalg.det(x).backward()
    assert x.grad.flatten().tolist() == pytest.approx([4, -2, -2, 1], rel=1e-5)
