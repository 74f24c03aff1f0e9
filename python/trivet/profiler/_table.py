"""The table of events or of their totals, with PyTorch's columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from ..accelerator import _choice

if TYPE_CHECKING:
    from ._events import EventList, FunctionEventAvg

_TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1}
_MEMORY_UNITS = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10}
_FLOP_UNITS = {"PFLOPs": 1e15, "TFLOPs": 1e12, "GFLOPs": 1e9, "MFLOPs": 1e6, "KFLOPs": 1e3}
_SOURCE = "Source Location"

# Each gives a row's cell, which may have several lines.
Columns = dict[str, Callable[["FunctionEventAvg"], str]]


class Widths(NamedTuple):
    name: int | None
    shapes: int | None
    source: int | None


def figure_named(name: str) -> str:
    return re.sub("cuda|npu(?=_)", "device", name) if "time" in name or "memory" in name else name


def format_time(microseconds: float, unit: str | None = None) -> str:
    unit = unit or next((unit for unit, size in _TIME_UNITS.items() if microseconds >= size), "us")
    return f"{microseconds / _TIME_UNITS[unit]:.3f}{unit}"


def format_memory(count: int) -> str:
    for unit, size in _MEMORY_UNITS.items():
        if abs(count) >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count} B"


def _start_of(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else text[: max(width - 3, 0)] + "..."


def _end_of(text: str, width: int | None) -> str:
    return _start_of(text[::-1], width)[::-1]


def _share_of(whole: float) -> Callable[[float], str]:
    return lambda part: f"{part / whole if whole else 0:.2%}"


def _columns(
    rows: EventList[Any], total: FunctionEventAvg, widths: Widths, time: Callable[[float], str]
) -> Columns:
    columns: Columns = {"Name": lambda row: _start_of(row.key, widths.name)}

    def add(title: str, figure: str, show: Callable[[Any], str]) -> None:
        columns[title] = lambda row: show(getattr(row, figure))

    add("Self CPU %", "self_cpu_time_total", _share_of(total.self_cpu_time_total))
    add("Self CPU", "self_cpu_time_total", time)
    add("CPU total %", "cpu_time_total", _share_of(total.self_cpu_time_total))
    add("CPU total", "cpu_time_total", time)
    add("CPU time avg", "cpu_time", time)
    if total.self_device_time_total:
        place = _choice.known_as().upper()
        add(f"Self {place}", "self_device_time_total", time)
        add(
            f"Self {place} %",
            "self_device_time_total",
            _share_of(total.self_device_time_total),
        )
        add(f"{place} total", "device_time_total", time)
        add(f"{place} time avg", "device_time", time)
    if rows.has_memory:
        add("CPU Mem", "cpu_memory_usage", format_memory)
        add("Self CPU Mem", "self_cpu_memory_usage", format_memory)
    if rows.has_memory and any(row.self_device_memory_usage for row in rows):
        place = _choice.known_as().upper()
        add(f"{place} Mem", "device_memory_usage", format_memory)
        add(f"Self {place} Mem", "self_device_memory_usage", format_memory)
    add("# of Calls", "count", str)
    if any(row.input_shapes for row in rows):
        add("Input Shapes", "input_shapes", lambda shapes: _start_of(str(shapes), widths.shapes))
    if total.flops:
        most = max(row.flops for row in rows)
        unit, size = next((item for item in _FLOP_UNITS.items() if most >= item[1]), ("FLOPs", 1))
        add(f"Total {unit}", "flops", lambda count: f"{count / size:.3f}" if count else "--")
    if any(row.stack for row in rows):
        add(_SOURCE, "stack", lambda stack: "\n".join(_end_of(at, widths.source) for at in stack))
    return columns


def _aligned(titles: list[str], body: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(titles, *body, strict=True)]
    rule = ["-" * width for width in widths]

    def join(line: Sequence[str]) -> str:
        cells = zip(titles, line, widths, strict=True)
        return "  ".join(c if title == _SOURCE else c.rjust(n) for title, c, n in cells).rstrip()

    return [join(line) for line in (rule, titles, rule, *body, rule)]


def format_table(
    rows: EventList[Any],
    shown: Sequence[FunctionEventAvg],
    widths: Widths,
    header: str | None,
    time_unit: str | None,
) -> str:
    """Shares and totals are of all `rows`."""
    if time_unit not in (None, *_TIME_UNITS):
        raise ValueError(f"table: time_unit must be 's', 'ms' or 'us', got {time_unit!r}")
    time = partial(format_time, unit=time_unit)
    total = rows.total_average()
    columns = _columns(rows, total, widths, time)
    body: list[tuple[str, ...]] = []
    for row in shown:
        body += zip_longest(*(cell(row).split("\n") for cell in columns.values()), fillvalue="")
    lines = [header] if header else []
    lines += _aligned(list(columns), body)
    lines.append(f"Self CPU time total: {time(total.self_cpu_time_total)}")
    if total.self_device_time_total:
        place = _choice.known_as().upper()
        lines.append(f"Self {place} time total: {time(total.self_device_time_total)}")
    return "\n".join(lines) + "\n"
