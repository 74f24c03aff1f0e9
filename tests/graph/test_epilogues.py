"""Products large enough for their epilogue to follow them part by part, in each algorithm."""

import pytest

import trivet
import trivet.nn.functional as F

PRODUCTS = {
    "whole rows": (F.linear, (300, 40), (64, 40)),
    "blocks of columns": (F.linear, (70, 600), (1000, 600)),
    "ragged columns": (F.linear, (500, 24), (45, 24)),
    "narrow": (F.linear, (4000, 16), (10, 16)),
    "no depth": (F.linear, (300, 0), (64, 0)),
    "sliced depth": (F.linear, (130, 4096), (130, 4096)),
    "batched": (trivet.matmul, (5, 3, 40, 20), (5, 3, 20, 48)),
    "float64": (lambda a, b: a.double() @ b.double(), (300, 40), (40, 64)),
    "staged bfloat16": (lambda a, b: a.bfloat16() @ b.bfloat16(), (300, 40), (40, 64)),
    "pointwise": (F.conv2d, (4, 16, 12, 12), (64, 16, 1, 1)),
    "padded": (lambda x, w: F.conv2d(x, w, stride=2, padding=3), (4, 3, 23, 23), (40, 3, 7, 7)),
    "winograd": (lambda x, w: F.conv2d(x, w, padding=1), (4, 64, 22, 18), (72, 64, 3, 3)),
    "grouped": (lambda x, w: F.conv2d(x, w, groups=2), (4, 8, 12, 12), (80, 4, 3, 3)),
    "depthwise": (lambda x, w: F.conv2d(x, w, groups=64), (4, 64, 12, 12), (64, 1, 3, 3)),
    "transposed": (lambda x, w: F.conv_transpose2d(x, w, stride=3), (4, 8, 6, 6), (8, 32, 2, 2)),
}
# Each is wrong if it runs twice on an element, or not at all.
EPILOGUES = {
    "in place": lambda y, other: y.add_(1),
    "by channel": lambda y, other: (
        y * other[(slice(1), slice(None)) + (slice(1),) * (y.dim() - 2)]
    ).relu_(),
    "by row": lambda y, other: y + other[..., :1],
    "residual": lambda y, other: other.add_(y),
    "two results": lambda y, other: (y + 1, y > other),
}


@pytest.mark.parametrize("epilogue", EPILOGUES.values(), ids=EPILOGUES)
@pytest.mark.parametrize("case", PRODUCTS.values(), ids=PRODUCTS)
def test_an_epilogue_gives_the_bits_of_eager_mode(case, epilogue):
    product, *shapes = case
    trivet.manual_seed(0)
    factors = [trivet.randn(shape) for shape in shapes]
    expected = epilogue(product(*factors), product(*factors).sin())
    other = product(*factors).sin()
    report = trivet.explain(lambda: epilogue(product(*factors), other))()
    assert " + map" in report.text()
    trivet.testing.assert_close(report.result, expected, rtol=0, atol=0)


@pytest.mark.parametrize("case", [PRODUCTS["whole rows"], PRODUCTS["pointwise"]])
def test_the_gradient_of_an_activation_joins_the_product_after_it(case):
    product, *shapes = case
    x, weight = (trivet.randn(shape, requires_grad=True) for shape in shapes)
    bias = trivet.randn(len(weight), requires_grad=True)
    loss = product(x.relu(), weight, bias).sum()
    assert " + map" in trivet.explain(loss.backward)().text()
