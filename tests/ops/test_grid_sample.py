import pytest

import trivet


def test_has_second_derivatives():
    trivet.manual_seed(0)
    x = trivet.rand(1, 2, 4, 4, dtype=trivet.float64)
    grid = trivet.rand(1, 3, 3, 2, dtype=trivet.float64, requires_grad=True)

    def slope(points):
        total = trivet.nn.functional.grid_sample(x, points, "bicubic").sum()
        return trivet.autograd.grad(total, points, create_graph=True)[0].sum()

    (curvature,) = trivet.autograd.grad(slope(grid), grid)
    difference = (slope(grid + 1e-6) - slope(grid - 1e-6)) / 2e-6
    assert curvature.sum().item() == pytest.approx(difference.item(), rel=1e-6)
