import trivet


def test_as_strided_scatter_agrees_with_finite_differences():
    inputs = [trivet.randn(n, n, dtype=trivet.float64, requires_grad=True) for n in (3, 2)]
    assert trivet.autograd.gradcheck(
        lambda x, source: x.as_strided_scatter(source, (2, 2), (1, 2), 1), inputs
    )


def test_long_sums_of_halves_keep_growing():
    first = trivet.zeros(1024, dtype=trivet.int64)
    table = trivet.ones(2, 3, dtype=trivet.bfloat16, requires_grad=True)
    mean = trivet.nn.functional.embedding_bag(first, table, trivet.tensor([0]))
    assert mean.tolist() == [[1] * 3]
    table[first].sum().backward()
    assert table.grad.tolist() == [[1024] * 3, [0] * 3]
