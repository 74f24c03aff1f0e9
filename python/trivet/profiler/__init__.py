"""Where a program's time and memory go, op by op."""

from ._events import DeviceType
from ._profile import (
    ProfilerActivity,
    _ExperimentalConfig,
    kineto_available,
    profile,
    record_function,
    supported_activities,
)
from ._schedule import ProfilerAction, schedule
from ._trace import tensorboard_trace_handler

__all__ = [
    "DeviceType",
    "ProfilerAction",
    "ProfilerActivity",
    "_ExperimentalConfig",
    "kineto_available",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
