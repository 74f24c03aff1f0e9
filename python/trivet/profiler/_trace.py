"""Chrome's trace format, which Perfetto opens."""

from __future__ import annotations

import gzip
import json
import os
import socket
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._events import FunctionEvent

if TYPE_CHECKING:
    from ._profile import profile


def _slice(event: FunctionEvent) -> dict[str, Any]:
    details = {"Input Dims": event.input_shapes, "Device time (us)": event.device_time_total}
    return {
        "ph": "X",
        "cat": "user_annotation" if event.is_user_annotation else "cpu_op",
        "name": event.name,
        "pid": os.getpid(),
        "tid": event.thread,
        "ts": event.time_range.start,
        "dur": event.cpu_time_total,
        "args": {name: value for name, value in details.items() if value},
    }


def write_trace(path: Path, events: Iterable[FunctionEvent], metadata: dict[str, Any]) -> None:
    text = json.dumps({**metadata, "traceEvents": [_slice(event) for event in events]}).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def default_worker_name() -> str:
    return f"{socket.gethostname()}_{os.getpid()}"


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle to `dir_name/WORKER.TIME.pt.trace.json`."""

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or default_worker_name()}.{time.time_ns()}.pt.trace.json"
        profiler.export_chrome_trace(Path(dir_name, f"{name}.gz" if use_gzip else name))

    return write
