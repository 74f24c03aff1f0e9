"""`torch.profiler` with MindSpore's signatures and its folder of results."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Iterable
from enum import Enum
from itertools import count
from typing import Any

from ... import _C
from ... import profiler as _profiler
from ...profiler import ProfilerAction
from ...profiler._ascend_results import write_results
from ...profiler._profile import warn_of_unrecorded
from ...profiler._schedule import Schedule
from ..torch_npu.profiler import AiCMetrics as AicoreMetrics
from ..torch_npu.profiler import (
    ExportType,
    HostSystem,
    ProfilerLevel,
    _ExperimentalConfig,
    schedule,
)

__all__ = [
    "AicoreMetrics",
    "ExportType",
    "HostSystem",
    "Profiler",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "mstx",
    "profile",
    "schedule",
    "tensorboard_trace_handler",
]

_DEFAULT_FOLDER = "./data"
Handler = Callable[[_profiler.profile], object]


class ProfilerActivity(Enum):
    NPU = "NPU"
    GPU = "GPU"
    CPU = "CPU"


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Handler:
    folder = os.path.abspath(dir_name or _DEFAULT_FOLDER)
    return lambda profiler: write_results(profiler, folder, worker_name, "ms")


class profile(_profiler.profile):
    """Begins at once unless `start_profile` is false, and writes each cycle when it ends."""

    def __init__(
        self,
        activities: Iterable[ProfilerActivity] | None = None,
        with_stack: bool = False,
        profile_memory: bool = False,
        data_process: bool = False,
        parallel_strategy: bool = False,
        start_profile: bool = True,
        hbm_ddr: bool = False,
        pcie: bool = False,
        sync_enable: bool = True,
        record_shapes: bool = False,
        schedule: Schedule | None = None,
        on_trace_ready: Handler | None = None,
        experimental_config: _ExperimentalConfig | None = None,
    ) -> None:
        warn_of_unrecorded(
            data_process=data_process,
            parallel_strategy=parallel_strategy,
            hbm_ddr=hbm_ddr,
            pcie=pcie,
        )
        is_host_only = activities is not None and set(activities) <= {ProfilerActivity.CPU}
        super().__init__(
            activities=[_profiler.ProfilerActivity.CPU] if is_host_only else None,
            schedule=schedule,
            on_trace_ready=on_trace_ready or tensorboard_trace_handler(),
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            experimental_config=experimental_config,
        )
        if start_profile:
            self.start()

    def start(self) -> None:
        if not self._is_started:
            super().start()
            atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        super().stop()


class Profiler(profile):
    """The older interface, with a folder in the place of a handler."""

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] | None = None,
        profiler_level: ProfilerLevel = ProfilerLevel.Level0,
        aic_metrics: AicoreMetrics = AicoreMetrics.AiCoreNone,
        l2_cache: bool = False,
        data_simplification: bool = True,
        profile_communication: bool = False,
        op_time: bool = True,
        timeline_limit: int = 500,
        profile_framework: str | None = None,
        **options: Any,
    ) -> None:
        warn_of_unrecorded(profile_communication=profile_communication)
        config = _ExperimentalConfig(profiler_level, aic_metrics, l2_cache)
        handler = options.pop("on_trace_ready", None) or tensorboard_trace_handler(output_path)
        super().__init__(on_trace_ready=handler, **{"experimental_config": config, **options})

    def analyse(
        self,
        offline_path: str | None = None,
        pretty: bool = False,
        step_list: list[int] | None = None,
        mode: str = "sync",
    ) -> None:
        """Stopping writes the results, so there is nothing left to analyse."""
        self.stop()


class mstx:
    """Marks and ranges of the program's own."""

    _numbers = count(1)
    _open: dict[int, _C.ProfileRange] = {}  # noqa: RUF012 (one table for the process)

    @staticmethod
    def mark(message: str, stream: object = None, domain: str = "default") -> None:
        _C.begin_range(message).end()

    @classmethod
    def range_start(cls, message: str, stream: object = None, domain: str = "default") -> int:
        number = next(cls._numbers)
        cls._open[number] = _C.begin_range(message)
        return number

    @classmethod
    def range_end(cls, range_id: int, domain: str = "default") -> None:
        if range_id in cls._open:
            cls._open.pop(range_id).end()
