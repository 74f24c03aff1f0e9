import trivet
from trivet import explain

MATRIX = 32 * 32 * 4  # bytes


def matrix():
    return trivet.full((32, 32), 1 / 32)


def test_fused_intermediates_take_no_memory():
    assert explain(lambda x: (x + 1).sin().exp())(matrix()).planned_bytes == MATRIX
    assert explain(lambda x: (x + 1).sin().sum())(matrix()).planned_bytes == 4


def test_memory_is_released_at_its_last_use():
    def power(w):
        results = [w]  # eager mode would hold all of them
        for _ in range(10):
            results.append(results[-1] @ w)
        return results[-1]

    report = explain(power)(matrix())
    assert (report.planned_calls, report.planned_bytes) == (10, 2 * MATRIX)


def test_a_map_writes_over_an_input_that_dies():
    report = explain(lambda x: x.cumsum(1) + 1)(matrix())
    assert (report.planned_calls, report.planned_bytes) == (2, MATRIX)
    assert "in place of" in report.text()


def test_an_input_that_lives_on_is_not_written_over():
    report = explain(lambda x: (y := x.cumsum(1), y + 1))(matrix())
    assert report.planned_bytes == 2 * MATRIX
    assert [y[0, -1].item() for y in report.result] == [1, 2]


def test_an_input_that_is_read_in_another_order_is_not_written_over():
    def symmetric(x):
        y = x.cumsum(1)
        return y + y.t()

    report = explain(symmetric)(matrix())
    assert report.planned_bytes == 2 * MATRIX
    assert trivet.equal(report.result, symmetric(matrix()))


def test_small_host_allocations_do_not_pile_up():
    def total():
        sum_ = trivet.zeros(10_000)
        for _ in range(100):
            sum_ += trivet.randn(10_000)
        return sum_

    draws_that_wait = 100 / len(explain(total)().flushes)
    assert draws_that_wait * 40_000 < 300_000
