"""Recorded events, their totals, and the table of either. Times are in microseconds."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from .. import _C

_TIMES = ("self_cpu_time_total", "cpu_time_total", "self_device_time_total", "device_time_total")


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        return self.end - self.start


@dataclass(eq=False, kw_only=True)
class FunctionEventAvg:
    """The totals of `count` events. A self time leaves out the events inside."""

    key: str
    input_shapes: list[list[int]]
    count: int = 0
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0
    device_time_total: float = 0
    self_device_time_total: float = 0

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count

    @property
    def device_time(self) -> float:
        return self.device_time_total / self.count


@dataclass(eq=False, kw_only=True)
class FunctionEvent(FunctionEventAvg):
    name: str
    thread: int
    time_range: Interval
    is_user_annotation: bool
    cpu_parent: FunctionEvent | None = field(repr=False)
    cpu_children: list[FunctionEvent] = field(default_factory=list, repr=False)


_Row = TypeVar("_Row", bound=FunctionEventAvg)


class EventList(list[_Row]):
    def key_averages(self, group_by_input_shape: bool = False) -> EventList[FunctionEventAvg]:
        groups: dict[tuple[str, str], FunctionEventAvg] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shape else []
            empty = FunctionEventAvg(key=event.key, input_shapes=shapes)
            group = groups.setdefault((event.key, str(shapes)), empty)
            for figure in ("count", *_TIMES):
                setattr(group, figure, getattr(group, figure) + getattr(event, figure))
        return EventList(groups.values())

    @property
    def self_cpu_time_total(self) -> float:
        return sum(row.self_cpu_time_total for row in self)

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        *,
        max_name_column_width: int = 55,
        header: str | None = None,
    ) -> str:
        """The first `row_limit` rows, or all if that is negative, with the largest figure first."""
        if not self:
            return ""
        rows = list(self) if sort_by is None else self._sorted_by(sort_by)
        host = self.self_cpu_time_total
        device = sum(row.self_device_time_total for row in self)
        has_shapes = any(row.input_shapes for row in self)

        def cells(row: FunctionEventAvg) -> dict[str, str]:
            shown = {
                "Name": row.key[:max_name_column_width],
                "Self CPU %": _share(row.self_cpu_time_total, host),
                "Self CPU": _duration(row.self_cpu_time_total),
                "CPU total %": _share(row.cpu_time_total, host),
                "CPU total": _duration(row.cpu_time_total),
                "CPU time avg": _duration(row.cpu_time),
            }
            if device:
                shown["Self NPU"] = _duration(row.self_device_time_total)
                shown["Self NPU %"] = _share(row.self_device_time_total, device)
                shown["NPU total"] = _duration(row.device_time_total)
                shown["NPU time avg"] = _duration(row.device_time)
            shown["# of Calls"] = str(row.count)
            return shown | ({"Input Shapes": str(row.input_shapes)} if has_shapes else {})

        body = [list(cells(row).values()) for row in (rows if row_limit < 0 else rows[:row_limit])]
        lines = [header] if header else []
        lines += _aligned(list(cells(rows[0])), body)
        lines.append(f"Self CPU time total: {_duration(host)}")
        if device:
            lines.append(f"Self NPU time total: {_duration(device)}")
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        return self.table()

    def _sorted_by(self, name: str) -> list[_Row]:
        figure = re.sub("cuda|npu", "device", name)
        known = ("count", "cpu_time", "device_time", *_TIMES)
        if figure not in known:
            raise ValueError(f"table: sort_by must be one of {', '.join(known)}, got {name!r}")
        return sorted(self, key=lambda row: getattr(row, figure), reverse=True)


def event_tree(records: list[_C.ProfileEvent]) -> EventList[FunctionEvent]:
    """Links this thread's records, in which a parent comes before its children."""
    events: EventList[FunctionEvent] = EventList()
    thread = threading.get_native_id()
    for record in records:
        name = f"aten::{record.name}" if record.is_op else record.name
        event = FunctionEvent(
            name=name,
            key="ProfilerStep*" if name.startswith("ProfilerStep#") else name,
            input_shapes=record.input_shapes,
            count=1,
            cpu_time_total=record.duration_ns / 1000,
            thread=thread,
            time_range=Interval(
                record.start_ns / 1000, (record.start_ns + record.duration_ns) / 1000
            ),
            is_user_annotation=not record.is_op,
            cpu_parent=None if record.parent is None else events[record.parent],
        )
        if event.cpu_parent is not None:
            event.cpu_parent.cpu_children.append(event)
        events.append(event)
    for record, event in zip(reversed(records), reversed(events), strict=True):
        host_inside = sum(child.cpu_time_total for child in event.cpu_children)
        device_inside = sum(child.device_time_total for child in event.cpu_children)
        event.self_cpu_time_total = max(event.cpu_time_total - host_inside, 0)
        event.device_time_total = max((record.device_ns or 0) / 1000, device_inside)
        event.self_device_time_total = event.device_time_total - device_inside
    return events


def _share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.2%}"


def _duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{microseconds / size:.3f}{unit}"
    return f"{microseconds:.3f}us"


def _aligned(titles: list[str], body: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(titles, *body, strict=True)]
    rule = ["-" * width for width in widths]
    return ["  ".join(map(str.rjust, line, widths)) for line in (rule, titles, rule, *body, rule)]
