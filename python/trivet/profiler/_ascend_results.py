"""The folder of results that torch_npu's and MindSpore's profilers write."""

from __future__ import annotations

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ._trace import default_worker_name

if TYPE_CHECKING:
    from ._profile import profile
    from ._trace import Events

Rows = Iterator[list[object]]


def _operator_details(events: Events) -> Rows:
    times = [f"{at} {part} Duration(us)" for at in ("Host", "Device") for part in ("Self", "Total")]
    yield ["Name", "Input Shapes", "Call Stack", *times]
    for event in events:
        if event.id >= 0:
            shapes = ";".join(",".join(map(str, shape)) for shape in event.input_shapes)
            host = event.self_cpu_time_total, event.cpu_time_total
            device = event.self_device_time_total, event.device_time_total
            yield [event.name, shapes, ";".join(event.stack), *map(float, host + device)]


def _kernel_details(events: Events) -> Rows:
    yield ["Name", "Type", "Start Time(us)", "Duration(us)", "Wait Time(us)"]
    idle_from: dict[str, float] = {}
    for kind, device, duration, start, event in events.kernels:
        wait = max(start - idle_from.get(device, start), 0.0)
        idle_from[device] = start + duration
        yield [kind if event is None else event.name, kind, start, duration, wait]


def _op_statistic(events: Events) -> Rows:
    times = [f"{figure} Time(us)" for figure in ("Total", "Min", "Avg", "Max")]
    yield ["OP Type", "Count", *times, "Ratio(%)"]
    by_kind = defaultdict(list)
    for kernel in events.kernels:
        by_kind[kernel.name].append(kernel.duration)
    whole = sum(kernel.duration for kernel in events.kernels) or 1
    for kind, each in sorted(by_kind.items(), key=lambda item: -sum(item[1])):
        total = sum(each)
        yield [kind, len(each), total, min(each), total / len(each), max(each), total / whole * 100]


def _memory_record(events: Events) -> Rows:
    yield ["Timestamp(us)", "Total Allocated(MB)", "Device Type"]
    for change in events.memory:
        yield [change.time, change.total / (1 << 20), change.device.upper()]


def _operator_memory(events: Events) -> Rows:
    yield ["Name", "Size(KB)", "Allocation Time(us)", "Release Time(us)", "Device Type"]
    rows, live = [], {}
    for time, device, count, _, address, _, event in events.memory:
        if count > 0:
            row: list[object] = [
                event.name if event else "",
                count / 1024,
                time,
                "",
                device.upper(),
            ]
            rows.append(row)
            live[device, address] = row
        else:
            live.pop((device, address))[3] = time
    yield from rows


def _write_table(path: Path, rows: Rows) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        csv.writer(file).writerows(
            [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in rows
        )


def write_results(
    profiler: profile, parent: str | os.PathLike[str], worker_name: str | None, framework: str
) -> None:
    """`framework` is "pt" or "ms"."""
    run = f"{worker_name or default_worker_name()}_{datetime.now():%Y%m%d%H%M%S%f}"
    folder = Path(parent, f"{run}_ascend_{framework}", "ASCEND_PROFILER_OUTPUT")
    folder.mkdir(parents=True)
    profiler.export_chrome_trace(folder / "trace_view.json")
    events = profiler.events()
    _write_table(folder / "operator_details.csv", _operator_details(events))
    if events.kernels:
        _write_table(folder / "kernel_details.csv", _kernel_details(events))
        _write_table(folder / "op_statistic.csv", _op_statistic(events))
    if events.has_memory:
        _write_table(folder / "memory_record.csv", _memory_record(events))
        _write_table(folder / "operator_memory.csv", _operator_memory(events))
