"""`torch.profiler` with torch_npu's signatures and its folder of results."""

import csv
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ... import profiler as _profiler
from ...profiler import ProfilerAction, ProfilerActivity, profile, supported_activities
from ...profiler._schedule import Schedule
from ...profiler._trace import default_worker_name

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

_DURATIONS = {
    "Host Self Duration(us)": "self_cpu_time_total",
    "Host Total Duration(us)": "cpu_time_total",
    "Device Self Duration(us)": "self_device_time_total",
    "Device Total Duration(us)": "device_time_total",
}


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
) -> Schedule:
    return _profiler.schedule(
        wait=wait, warmup=warmup, active=active, repeat=repeat, skip_first=skip_first
    )


def _write_operator_details(path: Path, profiler: profile) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["Name", "Input Shapes", *_DURATIONS])
        for event in profiler.events():
            shapes = ";".join(",".join(map(str, shape)) for shape in event.input_shapes)
            times = [f"{getattr(event, figure):.3f}" for figure in _DURATIONS.values()]
            table.writerow([event.name, shapes, *times])


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
) -> Callable[[profile], None]:
    """There is no raw form to analyse later, so the results are written whatever `analyse_flag`."""

    def write(profiler: profile) -> None:
        run = f"{worker_name or default_worker_name()}_{datetime.now():%Y%m%d%H%M%S%f}_ascend_pt"
        folder = Path(dir_name or ".", run, "ASCEND_PROFILER_OUTPUT")
        folder.mkdir(parents=True)
        profiler.export_chrome_trace(folder / "trace_view.json")
        _write_operator_details(folder / "operator_details.csv", profiler)

    return write
