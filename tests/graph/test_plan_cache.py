import pytest

import trivet


@pytest.fixture(autouse=True)
def empty_cache():
    trivet.compiler.reset()


def is_cached(function, *arguments):
    return all(flush.was_cached for flush in trivet.explain(function)(*arguments).flushes)


def combine(x, y):
    return x.add_(1) * y


def test_the_same_calls_on_other_memory_share_a_plan():
    assert [is_cached(combine, trivet.ones(4), trivet.ones(4)) for _ in range(2)] == [False, True]


def test_reset_forgets_plans():
    is_cached(trivet.sin, trivet.ones(4))
    trivet.compiler.reset()
    assert not is_cached(trivet.sin, trivet.ones(4))


@pytest.mark.parametrize(
    "other",
    [
        lambda x: (x, x),
        lambda x: (x, x.t().clone()),
        lambda x: (x, x.double()),
        lambda x: (x[:1], x[:1].clone()),
        lambda x: (x, x[0].clone()),
    ],
    ids=["aliasing", "strides", "dtype", "sizes", "broadcast"],
)
def test_the_key_holds(other):
    is_cached(combine, trivet.ones(2, 2), trivet.ones(2, 2))
    report = trivet.explain(combine)(*other(trivet.arange(4.0).view(2, 2)))
    assert not report.flushes[0].was_cached
    assert trivet.equal(report.result, combine(*other(trivet.arange(4.0).view(2, 2))))


def test_the_key_holds_which_results_are_kept():
    def f(x, keeps):
        y = x + 1
        return y * 2, y if keeps else None

    is_cached(f, trivet.ones(2), False)
    assert trivet.compile(f)(trivet.ones(2), True)[1].tolist() == [2, 2]


def test_keys_that_differ_in_one_late_call_are_told_apart():
    def f(x, last):
        for _ in range(1000):
            x = x + 1
        return last(x)

    results = [trivet.compile(f)(trivet.zeros(()), last) for last in (trivet.neg, trivet.abs) * 2]
    assert [x.item() for x in results] == [-1000, 1000] * 2


def test_scalars_are_arguments_of_a_plan():
    def f(x, scale):
        return (x * scale + scale).clamp(max=3 * scale)

    reports = [trivet.explain(f)(trivet.ones(2), scale) for scale in (2.5, 3.5, 4.5)]
    assert [report.flushes[0].was_cached for report in reports] == [False, True, True]
    assert [report.result[0].item() for report in reports] == [5, 7, 9]


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_training_with_a_schedule_and_dropout_makes_no_new_plans(name):
    model = trivet.nn.Sequential(trivet.nn.Linear(4, 4), trivet.nn.Dropout())
    optimizer = getattr(trivet.optim, name)(model.parameters(), lr=0.1)
    schedule = trivet.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    def step():
        optimizer.zero_grad()
        model(trivet.randn(3, 4)).square().mean().backward()
        optimizer.step()
        schedule.step()

    assert [is_cached(step) for _ in range(6)][2:] == [True] * 4


def test_the_least_recently_used_plans_are_evicted():
    for size in range(1, 300):
        is_cached(trivet.sin, trivet.ones(size))
        assert is_cached(trivet.sin, trivet.ones(1))
    assert is_cached(trivet.sin, trivet.ones(299))
    assert not is_cached(trivet.sin, trivet.ones(2))


def test_long_plans_are_bounded_by_their_total_size():
    def chain(x):
        for _ in range(4000):
            x.neg_()

    for size in range(1, 20):
        is_cached(chain, trivet.ones(size))
    assert is_cached(chain, trivet.ones(19))
    assert not is_cached(chain, trivet.ones(1))
