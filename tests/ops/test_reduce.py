import pytest

import trivet


def test_a_long_float32_sum_keeps_its_precision():
    tenth = trivet.tensor(0.1)
    assert tenth.expand(30_000_000).sum().item() == pytest.approx(3e7 * tenth.item(), rel=1e-6)
    columns = tenth.expand(3_000_000, 8).contiguous().sum(0)
    assert columns.tolist() == pytest.approx([3e6 * tenth.item()] * 8, rel=1e-6)


def test_results_do_not_depend_on_the_thread_count():
    x = trivet.randn(37, 129, 65)
    before = trivet.get_num_threads()
    results = []
    for threads in (1, 2, 5):
        trivet.set_num_threads(threads)
        results.append([x.sum(dims).tolist() for dims in (None, 0, 1, 2, (0, 2))])
    trivet.set_num_threads(before)
    assert results[0] == results[1] == results[2]
