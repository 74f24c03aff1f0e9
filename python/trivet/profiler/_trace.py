"""Chrome's trace format, which Perfetto opens, and the timeline of memory."""

from __future__ import annotations

import gzip
import json
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ._table import format_memory

if TYPE_CHECKING:
    from ._events import EventList, FunctionEvent, MemoryChange
    from ._profile import profile

    Events = EventList[FunctionEvent]
    Place = dict[str, int]

Entry = dict[str, Any]
# A device's queue is shown as a thread of this process, under a number that Linux gives to none.
_FIRST_DEVICE_TRACK = 1 << 22
_MEMORY_CATEGORIES = 9  # in PyTorch's timeline, of which the last is "unknown"
# Perfetto shows the escape of a letter in a name, and not the letter.
_encode = json.JSONEncoder(ensure_ascii=False).encode


def _create(path: str | os.PathLike[str]) -> TextIO:
    """A file name's undecodable bytes become escapes, which are JSON's as well."""
    if os.fspath(path).endswith(".gz"):
        return gzip.open(path, "wt", 6, encoding="utf-8", errors="backslashreplace")
    return open(path, "w", encoding="utf-8", errors="backslashreplace")


def _place(thread: int) -> Place:
    return {"pid": os.getpid(), "tid": thread}


def _name_of_track(thread: int, name: str) -> Entry:
    return {"ph": "M", "name": "thread_name", **_place(thread), "args": {"name": name}}


def _slice(event: FunctionEvent) -> Entry:
    details = {
        "Details": event.details,
        "Input Dims": event.input_shapes,
        "Input type": event.input_dtypes,
        "Call stack": ";".join(event.stack),
        "FLOPs": event.flops,
        "Device time (us)": event.device_time_total,
    }
    arguments = {name: value for name, value in details.items() if value}
    if event.sequence_nr >= 0:
        arguments["Sequence number"] = event.sequence_nr
    return {
        "ph": "X",
        "cat": "user_annotation" if event.is_user_annotation else "cpu_op",
        "name": event.name,
        **_place(event.thread),
        "ts": event.time_range.start,
        "dur": event.cpu_time_total,
        "args": arguments,
    }


def _arrow(kind: str, number: int, source: FunctionEvent, target: Entry) -> Iterator[Entry]:
    flow = {"cat": kind, "name": kind, "id": number}
    yield {"ph": "s", **flow, **_place(source.thread), "ts": source.time_range.start}
    yield {"ph": "f", **flow, **_place(target["tid"]), "ts": target["ts"], "bp": "e"}


def _host_entries(events: Events, arrows: Iterator[int]) -> Iterator[Entry]:
    for event in events:
        if event.id < 0:  # a change of memory outside any event
            continue
        yield (entry := _slice(event))
        parent = event.cpu_parent
        if event.forward is not None and (parent is None or parent.forward is not event.forward):
            yield from _arrow("fwdbwd", next(arrows), event.forward, entry)
    for thread in sorted({event.thread for event in events}):
        yield _name_of_track(thread, events.thread_names.get(thread, f"thread {thread}"))


def _device_entries(events: Events, arrows: Iterator[int]) -> Iterator[Entry]:
    devices = sorted({kernel.device for kernel in events.kernels})
    tracks = {device: _FIRST_DEVICE_TRACK + i for i, device in enumerate(devices)}
    idle_from = dict.fromkeys(devices, 0.0)
    for device, track in tracks.items():
        yield _name_of_track(track, device)
    for name, device, duration, start, event in events.kernels:
        start = round(max(start, idle_from[device]), 3)
        idle_from[device] = start + duration + 0.001
        title = name if event is None else f"{name} ({event.name})"
        entry = {"ph": "X", "cat": "kernel", "name": title, **_place(tracks[device])}
        yield (entry := entry | {"ts": start, "dur": duration})
        if event is not None:
            yield from _arrow("launch", next(arrows), event, entry)


def _memory_entries(events: Events) -> Iterator[Entry]:
    """Instants as PyTorch writes them, and a counter, which Perfetto draws."""
    for change in events.memory:
        at = {**_place(change.thread), "ts": change.time}
        details = {"Device": change.device, "Addr": change.address, "Bytes": change.bytes}
        details["Total Allocated"] = change.total
        instant = {"ph": "i", "s": "t", "cat": "cpu_instant_event", "name": "[memory]"}
        yield {**instant, **at, "args": details}
        yield {"ph": "C", "name": f"memory of {change.device}", **at, "args": {"B": change.total}}


def _entries(events: Events) -> Iterator[Entry]:
    arrows = count(1)
    yield from _host_entries(events, arrows)
    yield from _device_entries(events, arrows)
    yield from _memory_entries(events)


def write_trace(path: str | os.PathLike[str], events: Events, metadata: dict[str, Any]) -> None:
    head = {"schemaVersion": 1, "displayTimeUnit": "ms", **metadata}
    head.pop("traceEvents", None)
    program = {"name": os.path.basename(sys.argv[0]) if sys.argv else "python"}
    with _create(path) as file:
        file.write(json.dumps(head).removesuffix("}") + ', "traceEvents": [\n')
        file.writelines(_encode(entry) + ",\n" for entry in _entries(events))
        file.write(_encode({"ph": "M", "name": "process_name", **_place(0), "args": program}))
        file.write("\n]}\n")


def _memory_page(changes: list[MemoryChange]) -> str:
    start = changes[0].time if changes else 0
    span = max((change.time - start for change in changes), default=0)
    peak = max((change.total for change in changes), default=0)
    steps = "".join(
        f"H{(change.time - start) / (span or 1) * 1000:.2f}V{300 - change.total / peak * 300:.2f}"
        for change in changes
    )
    return (
        '<!doctype html><meta charset="utf-8"><title>Memory</title>\n'
        f"<p>Allocated since the profile began: at most {format_memory(peak)}, "
        f"over {span / 1000:.3f} ms.</p>\n"
        f'<svg viewBox="0 0 1000 300"><path fill="steelblue" d="M0 300{steps}V300Z"/></svg>\n'
    )


def write_memory_timeline(path: str | os.PathLike[str], changes: list[MemoryChange]) -> None:
    with _create(path) as file:
        if os.fspath(path).endswith(".html"):
            file.write(_memory_page(changes))
        else:
            sizes = [[0] * (_MEMORY_CATEGORIES - 1) + [change.total] for change in changes]
            json.dump([[round(change.time) for change in changes], sizes], file)


def default_worker_name() -> str:
    return f"{socket.gethostname()}_{os.getpid()}"


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str],
    worker_name: str | None = None,
    use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle to `dir_name/WORKER.TIME.pt.trace.json`."""

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or default_worker_name()}.{time.time_ns()}.pt.trace.json"
        profiler.export_chrome_trace(Path(dir_name, f"{name}.gz" if use_gzip else name))

    return write
