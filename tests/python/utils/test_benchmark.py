"""The statements here advance a clock of their own, so no test depends on the machine's speed."""

import pickle

import pytest

import trivet
from trivet.utils.benchmark import Compare, Measurement, TaskSpec, Timer


def timer_of(seconds, **options):
    clock = [0.0]
    return Timer(f"c[0] += {seconds}", timer=lambda: clock[0], globals={"c": clock}, **options)


def test_timeit_leaves_the_warm_up_out():
    result = timer_of(0.25).timeit(8)
    assert (result.raw_times, result.mean, result.median, result.iqr) == ([2.0], 0.25, 0.25, 0)
    assert "250.00 ms" in repr(pickle.loads(pickle.dumps(result)))


def test_blocks_are_long_enough_and_fill_the_time():
    result = timer_of(2**-17).blocked_autorange(min_run_time=0.05)
    assert (result.number_per_run, len(result.times), result.median) == (1000, 7, 2**-17)
    assert len(timer_of(0.5).adaptive_autorange().times) == 4


def test_statement_runs_with_torch_and_the_given_threads():
    seen, before = [], trivet.get_num_threads()
    Timer("seen.append(torch.get_num_threads())", globals={"seen": seen}, num_threads=3).timeit(1)
    assert set(seen) == {3}
    assert trivet.get_num_threads() == before


def test_spread():
    result = Measurement(2, [2, 4, 6, 8, 20], TaskSpec("x", ""))
    assert (result.mean, result.median, result.iqr, result.has_warnings) == (4, 3, 2, True)


def test_compare():
    cells = [("small", "mul", 0.002), ("small", "bmm", 0.004), ("large", "mul", 0.5)]
    table = Compare(
        timer_of(seconds, label="dot", sub_label=row, description=column).timeit(1)
        for row, column, seconds in cells
    )
    assert [line.replace("|", "").split() for line in str(table).splitlines()] == [
        ["dot,", "in", "ms"],
        ["mul", "bmm"],
        ["small", "(1", "thread)", "2.0", "4.0"],
        ["large", "(1", "thread)", "500.0"],
    ]
    table.colorize(rowwise=True)
    assert str(table).count("\033[32m") == 2
    with pytest.raises(ValueError, match="expected a Measurement"):
        Compare([1.0])
