import trivet
from trivet import explain


def test_unused_results_are_never_computed():
    def f(x):
        (x @ x).softmax(1).sum()
        return x + 1

    report = explain(f)(trivet.ones(4, 4))
    assert (report.recorded_calls, report.planned_calls, report.planned_bytes) == (4, 1, 64)
    assert "matmul" not in report.text()


def test_a_write_that_is_wholly_overwritten_is_dropped():
    report = explain(lambda x: (x @ x).fill_(2))(trivet.ones(4, 4))
    assert (report.recorded_calls, report.planned_calls) == (2, 1)
    assert "matmul" not in report.text()
    assert report.result.tolist() == [[2] * 4] * 4


def test_a_write_that_is_partly_overwritten_stays():
    def f(x):
        y = x @ x
        y[0] = 0
        return y

    report = explain(f)(trivet.ones(2, 2))
    assert report.planned_calls == 2
    assert report.result.tolist() == [[0, 0], [2, 2]]


def test_a_write_to_an_argument_stays():
    def f(x):
        x[1:].add_(1)

    x = trivet.zeros(3)
    assert explain(f)(x).planned_calls == 1
    assert x.tolist() == [0, 1, 1]


def test_a_view_keeps_its_base_needed():
    assert explain(lambda x: (x + 1)[1])(trivet.zeros(3)).result.item() == 1


def test_a_tensor_saved_for_backward_is_needed():
    x = trivet.zeros(3, requires_grad=True)
    explain(lambda: (x + 1).square().sum())().result.backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_a_dropped_draw_still_moves_the_generator():
    def f(x):
        trivet.manual_seed(0)
        trivet.nn.functional.dropout(x)
        return trivet.nn.functional.dropout(x)

    x = trivet.ones(64)
    assert trivet.equal(trivet.compile(f)(x), f(x))
