"""`trivet run --profile FILE`: records from the import of Trivet to the exit."""

import atexit
import os
import sys
from pathlib import Path

from ._events import EventList, FunctionEvent
from ._recording import Options, Recording
from ._trace import write_trace

# About 200 MB of trace, which Perfetto still opens. A long job must not run out of memory.
MOST_EVENTS = 500_000


def start(request: str) -> None:
    """`request` is "PID:FILE", with the process that the command started."""
    first_process, _, name = request.partition(":")
    path = Path(name)
    if first_process != str(os.getpid()):
        stem, dot, suffixes = path.name.partition(".")
        path = path.with_name(f"{stem}.{os.getpid()}{dot}{suffixes}")
    options = Options(shapes=True, stacks=True, flops=True, memory=True, device_time=True)
    recording = Recording(options, with_modules=False, most_events=MOST_EVENTS)
    atexit.register(_finish, recording, path, prints_table=path == Path(name))


def _finish(recording: Recording, path: Path, prints_table: bool) -> None:
    if recording.is_inherited:
        return
    try:
        recording.stop()
    finally:
        events: EventList[FunctionEvent] = EventList()
        recording.add_to(events)
        if events and prints_table:
            print(events.key_averages().table("self_cpu_time_total", 15), end="", file=sys.stderr)
        if events or prints_table:
            write_trace(path, events, {})
            part = f" of the first {MOST_EVENTS:,} events" if recording.is_cut_short else ""
            print(f"trivet: wrote the profile{part} to {path}", file=sys.stderr)
