"""Recorded events and their totals, with PyTorch's attributes. Times are in microseconds."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from . import _table, _trace


class DeviceType(Enum):
    CPU = 0
    CUDA = 1
    PrivateUse1 = 20


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        return self.end - self.start


class Kernel(NamedTuple):
    """A call or a transfer on an accelerator."""

    name: str
    device: str
    duration: float
    start: float
    event: FunctionEvent | None  # that queued it


class MemoryChange(NamedTuple):
    time: float
    device: str
    bytes: int  # negative where they are freed
    total: int  # on that device, of what has been allocated since the start
    address: int
    thread: int
    event: FunctionEvent | None


_SUMMED = (
    "count",
    "flops",
    *("cpu_time_total", "self_cpu_time_total", "device_time_total", "self_device_time_total"),
    *("cpu_memory_usage", "self_cpu_memory_usage"),
    *("device_memory_usage", "self_device_memory_usage"),
)


@dataclass(eq=False, kw_only=True, repr=False)
class FunctionEventAvg:
    """The totals of `count` events. A "self" figure leaves out the events inside."""

    key: str = ""
    input_shapes: list[list[int]] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)  # the innermost frame first
    is_user_annotation: bool = False
    cpu_parent: FunctionEvent | None = None
    cpu_children: list[FunctionEvent] = field(default_factory=list)
    count: int = 0
    flops: int = 0
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0
    device_time_total: float = 0
    self_device_time_total: float = 0
    cpu_memory_usage: int = 0  # allocated less freed, in bytes
    self_cpu_memory_usage: int = 0
    device_memory_usage: int = 0
    self_device_memory_usage: int = 0

    # Every event is the host's, and what it queued on a device counts as its own.
    device_type = DeviceType.CPU
    device_index = node_id = -1
    is_async = is_remote = is_legacy = False
    overload_name = ""

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count if self.count else 0

    @property
    def device_time(self) -> float:
        return self.device_time_total / self.count if self.count else 0

    def add(self, other: FunctionEventAvg) -> FunctionEventAvg:
        for figure in _SUMMED:
            setattr(self, figure, getattr(self, figure) + getattr(other, figure))
        return self

    __iadd__ = add

    def __getattr__(self, name: str) -> Any:
        """Older programs say "cuda" or "npu" for "device", and "_str" gives a time as text."""
        if name.endswith("_str") and "_time" in name:
            return _table.format_time(getattr(self, name.removesuffix("_str")))
        if (figure := _table.figure_named(name)) != name:
            return getattr(self, figure)
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __repr__(self) -> str:
        times = f"self_cpu_time={self.self_cpu_time_total_str} cpu_time={self.cpu_time_str}"
        return f"<{type(self).__name__} key={self.key} count={self.count} {times}>"


@dataclass(eq=False, kw_only=True, repr=False)
class FunctionEvent(FunctionEventAvg):
    id: int
    name: str
    thread: int
    time_range: Interval
    details: str = ""  # a range's `args`, or a graph call's kind
    input_dtypes: list[str] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    sequence_nr: int = -1  # of the node that an op made, or that runs
    forward: FunctionEvent | None = None  # for a node that runs, the op that made it

    @property
    def trace_name(self) -> str:
        return self.name


_Row = TypeVar("_Row", bound=FunctionEventAvg)


class EventList(list[_Row]):
    """Events in the order in which they began, or their totals."""

    def __init__(self, rows: Iterable[_Row] = ()) -> None:
        super().__init__(rows)
        self.kernels: list[Kernel] = []
        self.memory: list[MemoryChange] = []
        self.has_memory = False
        self.thread_names: dict[int, str] = {}

    def key_averages(
        self,
        group_by_input_shapes: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
    ) -> EventList[FunctionEventAvg]:
        groups: dict[tuple[str, ...], FunctionEventAvg] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shapes else []
            stack = event.stack[:group_by_stack_n]
            key = (event.key, str(shapes), *stack)
            if key not in groups:
                groups[key] = FunctionEventAvg(
                    key=event.key,
                    input_shapes=shapes,
                    stack=stack,
                    is_user_annotation=event.is_user_annotation,
                    cpu_parent=event.cpu_parent,
                    cpu_children=event.cpu_children,
                )
            groups[key].add(event)
        averages = EventList(groups.values())
        averages.has_memory = self.has_memory
        return averages

    def total_average(self) -> FunctionEventAvg:
        total = FunctionEventAvg(key="Total")
        for row in self:
            total.add(row)
        return total

    @property
    def self_cpu_time_total(self) -> float:
        return sum(row.self_cpu_time_total for row in self)

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The first `row_limit` rows, or all if that is negative, with the largest figure first."""
        rows = list(self) if sort_by is None else self._sorted_by(sort_by)
        if top_level_events_only:
            rows = [row for row in rows if row.cpu_parent is None]
        widths = _table.Widths(max_name_column_width, max_shapes_column_width, max_src_column_width)
        shown = rows if row_limit < 0 else rows[:row_limit]
        return _table.format_table(self, shown, widths, header, time_unit) if self else ""

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self: EventList[FunctionEvent], path: str | os.PathLike[str]) -> None:
        _trace.write_trace(path, self, {})

    def supported_export_stacks_metrics(self) -> list[str]:
        return [f"self_{place}_time_total" for place in ("cpu", "device", "cuda", "npu")]

    def export_stacks(self, path: str | os.PathLike[str], metric: str) -> None:
        """Writes the folded stacks that flame graphs are drawn from."""
        if metric not in (known := self.supported_export_stacks_metrics()):
            raise ValueError(f"export_stacks: metric must be one of {known}, got {metric!r}")
        totals: Counter[str] = Counter()
        for event in self:
            frames = ";".join([*reversed(event.stack), event.key])
            totals["_".join(frames.split())] += getattr(event, metric)
        with open(path, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.writelines(f"{key} {round(time)}\n" for key, time in totals.items() if round(time))

    def _sorted_by(self, name: str) -> list[_Row]:
        figure = _table.figure_named(name)
        known = (*_SUMMED, "cpu_time", "device_time")
        if figure not in known:
            raise ValueError(f"table: sort_by must be one of {', '.join(known)}, got {name!r}")
        return sorted(self, key=lambda row: getattr(row, figure), reverse=True)
