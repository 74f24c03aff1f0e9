"""Starts and stops the recording, which is done in C++."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator
from enum import Enum
from pathlib import Path
from typing import Any

from .. import _C, npu
from ..accelerator import _choice
from ._events import EventList, FunctionEvent, FunctionEventAvg, event_tree
from ._schedule import ProfilerAction, Schedule
from ._trace import write_trace

_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class ProfilerActivity(Enum):
    CPU = 0
    CUDA = 2
    PrivateUse1 = 5
    NPU = 5


def supported_activities() -> set[ProfilerActivity]:
    has_card = npu.is_available() and not _choice.is_host(_choice.resolve())
    return {ProfilerActivity.CPU, ProfilerActivity.NPU} if has_card else {ProfilerActivity.CPU}


def warn_of_unrecorded(**requests: object) -> None:
    if names := [name for name, is_asked in requests.items() if is_asked]:
        warnings.warn(f"profiler: Trivet records nothing for {', '.join(names)}", stacklevel=3)


class record_function(ContextDecorator):
    """Names a range of the profile, as a context manager or a decorator."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name
        self.args = args

    def _recreate_cm(self) -> record_function:
        # A decorated function may recurse, or run on several threads.
        return record_function(self.name, self.args)

    def __enter__(self) -> record_function:
        self._range = _C.begin_range(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        self._range.end()


class profile:
    """Records this thread's ops: all of them, or those of the steps that `schedule` picks."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Schedule | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: object = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        self.activities = supported_activities() if activities is None else set(activities)
        if not all(isinstance(each, ProfilerActivity) for each in self.activities):
            raise TypeError(f"profile: activities must be ProfilerActivity, got {self.activities}")
        wants_device = use_cuda or self.activities - {ProfilerActivity.CPU}
        self._times_device = bool(wants_device) and ProfilerActivity.NPU in supported_activities()
        warn_of_unrecorded(
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
            with_modules=with_modules,
            experimental_config=experimental_config,
            **{"an accelerator that is absent": wants_device and not self._times_device},
        )
        self.schedule = schedule
        self.on_trace_ready = on_trace_ready
        self.record_shapes = record_shapes
        self.acc_events = acc_events
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self._is_started = False
        self._is_recording = False
        self._step_range: _C.ProfileRange | None = None
        self._events: EventList[FunctionEvent] = EventList()
        self._metadata: dict[str, Any] = {}

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._is_started:
            raise RuntimeError("profiler: start() was called twice without stop()")
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        self._is_started = False
        self._end_cycle()

    def step(self) -> None:
        """Tells the schedule that the next step begins."""
        if self._step_range is not None:
            self._step_range.end()
        self.step_num += 1
        if self.current_action is ProfilerAction.RECORD_AND_SAVE:
            self._end_cycle()
        if self._is_started:
            self._begin_step()

    def events(self) -> EventList[FunctionEvent]:
        """The events of the last finished cycle, or of all with `acc_events`."""
        return self._events

    def key_averages(self, group_by_input_shape: bool = False) -> EventList[FunctionEventAvg]:
        return self._events.key_averages(group_by_input_shape)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        if self._is_recording and not self._events:
            raise RuntimeError("export_chrome_trace: stop the profiler first")
        write_trace(Path(path), self._events, self._metadata)

    def add_metadata(self, key: str, value: str) -> None:
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        self._metadata[key] = json.loads(value)

    def _begin_step(self) -> None:
        self.current_action = (
            self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD
        )
        if self.current_action not in _RECORDING:
            self._end_cycle()
            return
        if not self._is_recording:
            accelerator = _choice.opened() if self._times_device else None
            _C.start_profile(bool(self.record_shapes), accelerator)
            self._is_recording = True
        if self.schedule:
            self._step_range = _C.begin_range(f"ProfilerStep#{self.step_num}")

    def _end_cycle(self) -> None:
        if not self._is_recording:
            return
        events = event_tree(_C.stop_profile())
        self._is_recording = False
        self._events = EventList([*self._events, *events]) if self.acc_events else events
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)
