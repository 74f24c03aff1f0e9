import pytest

import trivet
import trivet.nn.functional as F

LAYERS = {
    "batch_norm": lambda x, w: F.batch_norm(x, None, None, w, w, training=True),
    "group_norm": lambda x, w: F.group_norm(x, 4, w, w),
    "layer_norm": lambda x, w: F.layer_norm(x, (44,), w, w),
    "max_pool": lambda x, w: F.max_pool2d(x * w, 3, 2, 1),
    "avg_pool": lambda x, w: F.avg_pool2d((x * w).movedim(3, 1), 3, 2, 1),
    "softmax": lambda x, w: F.softmax(x * w, 1) + F.log_softmax(x, 3),
    "dropout": lambda x, w: F.dropout(x * w),
    "cross_entropy": lambda x, w: F.cross_entropy(x * w, x.argmin(1)),
}


def results(layer, threads):
    before = trivet.get_num_threads()
    trivet.set_num_threads(threads)
    try:
        trivet.manual_seed(0)
        inputs = [trivet.randn(sizes, requires_grad=True) for sizes in [(2, 44, 45, 44), (44,)]]
        output = layer(*inputs)
        return [output, *trivet.autograd.grad(output, inputs, trivet.randn_like(output))]
    finally:
        trivet.set_num_threads(before)


@pytest.mark.parametrize("name", LAYERS)
def test_results_do_not_depend_on_the_thread_count(name):
    for alone, shared in zip(results(LAYERS[name], 1), results(LAYERS[name], 5), strict=True):
        assert trivet.equal(alone, shared)
