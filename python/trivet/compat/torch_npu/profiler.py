"""`torch.profiler` with torch_npu's signatures and its folder of results."""

import os
from collections.abc import Callable
from enum import Enum

from ... import profiler as _profiler
from ...profiler import ProfilerAction, ProfilerActivity, profile, supported_activities
from ...profiler._ascend_results import write_results
from ...profiler._profile import warn_of_unrecorded
from ...profiler._schedule import Schedule

__all__ = [
    "AiCMetrics",
    "ExportType",
    "HostSystem",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]


class ProfilerLevel(Enum):
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"
    Level_none = "LevelNone"
    LevelNone = Level_none  # as MindSpore spells it


class AiCMetrics(Enum):
    PipeUtilization = "PipeUtilization"
    ArithmeticUtilization = "ArithmeticUtilization"
    Memory = "Memory"
    MemoryL0 = "MemoryL0"
    MemoryUB = "MemoryUB"
    ResourceConflictRatio = "ResourceConflictRatio"
    L2Cache = "L2Cache"
    MemoryAccess = "MemoryAccess"
    AiCoreNone = "None"


class ExportType(Enum):
    Db = "db"
    Text = "text"


class HostSystem(Enum):
    CPU = "cpu"
    MEM = "mem"
    DISK = "disk"
    NETWORK = "network"
    OSRT = "osrt"


class _ExperimentalConfig:
    """Its options are for CANN's own profiler. It names those whose data will be missing."""

    def __init__(
        self,
        profiler_level: ProfilerLevel = ProfilerLevel.Level0,
        aic_metrics: AiCMetrics = AiCMetrics.AiCoreNone,
        l2_cache: bool = False,
        msprof_tx: bool = False,
        data_simplification: bool = True,
        export_type: ExportType | list[ExportType] | None = None,
        **others: object,
    ) -> None:
        self.profiler_level, self.aic_metrics, self.l2_cache = profiler_level, aic_metrics, l2_cache
        self.data_simplification, self.export_type = data_simplification, export_type
        formats = export_type if isinstance(export_type, list) else [export_type]
        warn_of_unrecorded(
            aic_metrics=aic_metrics not in (AiCMetrics.AiCoreNone, None),
            l2_cache=l2_cache,
            **{"ExportType.Db": ExportType.Db in formats},
            **{name: value for name, value in others.items() if not name.startswith("mstx")},
        )


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
) -> Schedule:
    return _profiler.schedule(
        wait=wait, warmup=warmup, active=active, repeat=repeat, skip_first=skip_first
    )


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """There is no raw form to analyse later, so the results are written whatever `analyse_flag`."""
    return lambda profiler: write_results(profiler, dir_name or ".", worker_name, "pt")
