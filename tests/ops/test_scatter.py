import trivet


def test_as_strided_scatter_agrees_with_finite_differences():
    inputs = [trivet.randn(n, n, dtype=trivet.float64, requires_grad=True) for n in (3, 2)]
    assert trivet.autograd.gradcheck(
        lambda x, source: x.as_strided_scatter(source, (2, 2), (1, 2), 1), inputs
    )
