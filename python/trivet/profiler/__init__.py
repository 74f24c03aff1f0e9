"""Where a program's time goes, op by op."""

from ._profile import ProfilerActivity, profile, record_function, supported_activities
from ._schedule import ProfilerAction, schedule
from ._trace import tensorboard_trace_handler

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
