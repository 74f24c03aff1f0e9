import pytest

import trivet


@pytest.mark.parametrize("batch", [(6,), (2, 3)])
@pytest.mark.parametrize("column_major", [False, True])
def test_a_weights_gradient_has_the_weights_layout(batch, column_major):
    weight = (trivet.ones(4, 5).t() if column_major else trivet.ones(5, 4)).requires_grad_()
    x = trivet.ones(*batch, 4)
    for y in (trivet.nn.functional.linear(x, weight), x @ weight.t()):
        (gradient,) = trivet.autograd.grad(y.sum(), weight)
        assert gradient.stride() == weight.stride()


@pytest.mark.parametrize("dtype", [trivet.bfloat16, trivet.float16])
@pytest.mark.parametrize("rows", [(), (2, 3), (32,)])
@pytest.mark.parametrize("sizes", [(101, 700), (1100, 70), (13, 5000), (1, 40000), (40000, 1)])
def test_a_few_rows_times_many_halves(dtype, rows, sizes):
    # Sums of small integers are exact in float32, so each result is rounded once.
    x = trivet.randint(-2, 3, (*rows, sizes[1])).to(dtype)
    weight = trivet.randint(-2, 3, sizes).to(dtype)
    bias = trivet.randint(-2, 3, sizes[:1]).to(dtype)
    expected = x.double() @ weight.double().t()
    with_gaps = weight.repeat_interleave(2, 1)[:, 1::2]
    for layout in (weight, weight.t().contiguous().t(), with_gaps):
        assert trivet.equal(x @ layout.t(), expected.to(dtype))
        with_bias = trivet.nn.functional.linear(x, layout, bias)
        assert trivet.equal(with_bias, (expected + bias).to(dtype))


@pytest.mark.parametrize("rows, depth, columns", [(40, 64, 70), (33, 17, 16), (50, 2501, 19)])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_bfloat16_products_in_every_layout(rows, depth, columns, batch):
    def layouts(*sizes):
        x = trivet.randint(-2, 3, (*sizes[:-1], sizes[-1] + 2)).bfloat16()
        return x[..., 2:], x[..., 1:-1], x[..., 2:].mT.contiguous().mT, x[..., :1].expand(sizes)

    for a in layouts(*batch, rows, depth):
        for b in (*layouts(*batch, depth, columns), *layouts(depth, columns)):
            assert trivet.equal(a @ b, (a.double() @ b.double()).bfloat16())
    a, weight = layouts(rows, depth)[0], layouts(columns, depth)[0]
    bias = trivet.randint(-2, 3, (columns,)).bfloat16()
    expected = (a.double() @ weight.double().t() + bias).bfloat16()
    for _ in range(4):  # by when the weight has a packed copy
        assert trivet.equal(trivet.nn.functional.linear(a, weight, bias), expected)


@pytest.mark.parametrize("dtype", [trivet.bfloat16, trivet.float16])
@pytest.mark.parametrize(("beta", "alpha"), [(1, 3), (3, 1), (0, 5), (-7, 0.375)])
def test_a_scaled_product_of_halves_is_rounded_once(dtype, beta, alpha):
    addend, a, b = (trivet.randint(-20, 21, (2, 16, 16)).to(dtype) for _ in range(3))
    for name, operands in {
        "addmm": (addend[0], a[0], b[0]),
        "addmv": (addend[0, 0], a[0], b[0, 0]),
        "addr": (addend[0], a[0, 0], b[0, 0]),
        "baddbmm": (addend, a, b),
        "addbmm": (addend[0], a, b),
    }.items():
        function = getattr(trivet, name)
        exact = function(*(x.double() for x in operands), beta=beta, alpha=alpha)
        assert trivet.equal(function(*operands, beta=beta, alpha=alpha), exact.to(dtype)), name
