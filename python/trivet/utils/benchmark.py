"""Times statements, with a warm-up, a fixed number of threads and a wait for the device."""

from __future__ import annotations

import dataclasses
import statistics
import textwrap
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import trivet

__all__ = ["Compare", "Measurement", "TaskSpec", "Timer", "select_unit", "set_torch_threads"]

_Callback = Callable[[int, float], object] | None
# A block of runs takes at least this many seconds, against which reading the clock is nothing.
_SHORTEST_BLOCK = 2e-3
# The widest interquartile range of a steady measurement, relative to its median.
_STEADY = 0.1


def timer() -> float:
    """The clock, once the work that was recorded or queued is done."""
    trivet.cpu.synchronize()
    for device in trivet._C.open_accelerators():
        trivet.accelerator.synchronize(device)
    return time.perf_counter()


@contextmanager
def set_torch_threads(n: int) -> Iterator[None]:
    before = trivet.get_num_threads()
    trivet.set_num_threads(n)
    try:
        yield
    finally:
        trivet.set_num_threads(before)


def select_unit(t: float) -> tuple[str, float]:
    """The name and the length of the unit in which `t` seconds read best."""
    units = ("s", 1.0), ("ms", 1e-3), ("us", 1e-6)
    return next((unit for unit in units if t >= unit[1]), ("ns", 1e-9))


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    stmt: str
    setup: str
    global_setup: str = ""
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.label or self.stmt, self.sub_label]))


@dataclasses.dataclass(repr=False)
class Measurement:
    """The seconds that each block of `number_per_run` runs took. It has its task's fields too."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec

    def __getattr__(self, name: str) -> Any:
        if name != "title" and name not in TaskSpec.__annotations__:
            raise AttributeError(f"'Measurement' object has no attribute '{name}'")
        return getattr(self.task_spec, name)

    @property
    def times(self) -> list[float]:
        return [seconds / self.number_per_run for seconds in self.raw_times]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.times)

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def iqr(self) -> float:
        if len(self.raw_times) < 2:
            return 0.0
        low, _, high = statistics.quantiles(self.times, method="inclusive")
        return high - low

    def meets_confidence(self, threshold: float = _STEADY) -> bool:
        return self.iqr < threshold * self.median

    @property
    def has_warnings(self) -> bool:
        return not self.meets_confidence()

    @staticmethod
    def merge(measurements: Iterable[Measurement]) -> list[Measurement]:
        """One measurement for each task."""
        times: dict[TaskSpec, list[float]] = defaultdict(list)
        for measurement in measurements:
            times[measurement.task_spec] += measurement.times
        return [Measurement(1, seconds, task) for task, seconds in times.items()]

    def __repr__(self) -> str:
        unit, size = select_unit(self.median)
        return (
            f"{' '.join(filter(None, [self.title, self.description]))}\n"
            f"  Median: {self.median / size:.2f} {unit}\n"
            f"  IQR:    {self.iqr / size:.2f} {unit}\n"
            f"  measurements: {len(self.raw_times)}, runs in each: {self.number_per_run}, "
            f"threads: {self.num_threads}"
        )


class Timer:
    """Like `timeit.Timer`. The statement may use `torch` without importing it."""

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
    ) -> None:
        if global_setup:
            raise ValueError("Timer: global_setup is for C++ statements, which Trivet lacks")
        stmt, setup = (textwrap.dedent(code).strip() for code in (stmt, setup))
        self._task = TaskSpec(stmt, setup, "", label, sub_label, description, env, num_threads)
        self._timer = timeit.Timer(stmt, setup, timer, {"torch": trivet, **(globals or {})})

    def timeit(self, number: int = 1000000) -> Measurement:
        with set_torch_threads(self._task.num_threads):
            self._timer.timeit(max(number // 100, 2))
            return Measurement(number, [self._timer.timeit(number)], self._task)

    def _blocks(self, enough: Callable[[Measurement], bool], callback: _Callback) -> Measurement:
        with set_torch_threads(self._task.num_threads):
            self._timer.timeit(1)
            result = Measurement(1, [], self._task)
            while self._timer.timeit(result.number_per_run) < _SHORTEST_BLOCK:
                result.number_per_run *= 10
            while not result.raw_times or not enough(result):
                result.raw_times.append(self._timer.timeit(result.number_per_run))
                if callback:
                    callback(result.number_per_run, result.raw_times[-1])
        return result

    def blocked_autorange(
        self, callback: _Callback = None, min_run_time: float = 0.2
    ) -> Measurement:
        return self._blocks(lambda result: sum(result.raw_times) >= min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = _STEADY,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: _Callback = None,
    ) -> Measurement:
        """Goes on until the blocks agree to within `threshold`."""

        def enough(result: Measurement) -> bool:
            spent = sum(result.raw_times)
            is_steady = len(result.raw_times) > 3 and result.meets_confidence(threshold)
            return spent > max_run_time or (spent >= min_run_time and is_steady)

        return self._blocks(enough, callback)


class Compare:
    """A table for each label, with a row for each sub-label and a column for each description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results: list[Measurement] = []
        self._digits = ".1f"
        self._colors_by: Callable[[Measurement], object] | None = None
        self._marks_unsteady = False
        self.extend_results(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        for result in results:
            if not isinstance(result, Measurement):
                raise ValueError(f"Compare: expected a Measurement, got {type(result).__name__}")
            self._results.append(result)

    def trim_significant_figures(self) -> None:
        self._digits = ".3g"

    def colorize(self, rowwise: bool = False) -> None:
        """Shows the quickest of each column, or of each row, in green."""
        self._colors_by = self._row_of if rowwise else self._column_of

    def highlight_warnings(self) -> None:
        self._marks_unsteady = True

    @staticmethod
    def _row_of(result: Measurement) -> str:
        name = " ".join(filter(None, [result.sub_label or result.stmt, result.env]))
        return f"{name} ({result.num_threads} thread{'s' * (result.num_threads > 1)})"

    @staticmethod
    def _column_of(result: Measurement) -> str:
        return result.description or ""

    def _cell(self, result: Measurement, table: list[Measurement], size: float, width: int) -> str:
        mark = " (!)" if self._marks_unsteady and result.has_warnings else ""
        text = f"{result.median / size:{self._digits}}{mark}".rjust(width)
        if (line_of := self._colors_by) is None:
            return text
        best = min(other.median for other in table if line_of(other) == line_of(result))
        return f"\033[32m{text}\033[0m" if result.median == best else text

    def _table(self, label: str, results: list[Measurement]) -> str:
        unit, size = select_unit(min(result.median for result in results))
        cells = {(self._row_of(result), self._column_of(result)): result for result in results}
        rows, columns = (dict.fromkeys(names) for names in zip(*cells, strict=True))
        first, width = max(map(len, rows)), max(12, *map(len, columns))
        lines = [[" " * first, *(column.rjust(width) for column in columns)]]
        for row in rows:
            found = (cells.get((row, column)) for column in columns)
            texts = (self._cell(x, results, size, width) if x else " " * width for x in found)
            lines.append([row.ljust(first), *texts])
        return "\n".join([f"{label}, in {unit}", *map("  |  ".join, lines)])

    def __str__(self) -> str:
        tables = defaultdict(list)
        for result in Measurement.merge(self._results):
            tables[result.label or "Times"].append(result)
        return "\n\n".join(self._table(*table) for table in tables.items())

    def print(self) -> None:
        print(self)
