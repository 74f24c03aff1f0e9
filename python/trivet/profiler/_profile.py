"""Starts and stops the recording, which is done in C++."""

from __future__ import annotations

import json
import os
import uuid
import warnings
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator
from enum import Enum
from typing import Any

from .. import _C, accelerator
from ..accelerator import _choice
from ._events import EventList, FunctionEvent, FunctionEventAvg
from ._recording import Options, Recording
from ._schedule import ProfilerAction, Schedule
from ._trace import write_memory_timeline, write_trace

_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class ProfilerActivity(Enum):
    CPU = 0
    XPU = 1
    CUDA = 2
    HPU = 3
    MTIA = 4
    PrivateUse1 = 5
    NPU = 5


def supported_activities() -> set[ProfilerActivity]:
    if not accelerator.is_available() or _choice.is_host(_choice.resolve()):
        return {ProfilerActivity.CPU}
    return {ProfilerActivity.CPU, ProfilerActivity[_choice.known_as().upper()]}


def kineto_available() -> bool:
    """Programs ask this before they use `profile`, which needs no such library here."""
    return True


def warn_of_unrecorded(**requests: object) -> None:
    if names := [name for name, is_asked in requests.items() if is_asked]:
        warnings.warn(f"profiler: Trivet records nothing for {', '.join(names)}", stacklevel=3)


class _ExperimentalConfig:
    """Stacks are always whole and all threads are recorded, so these options change nothing."""

    def __init__(
        self,
        profiler_metrics: Iterable[str] = (),
        profiler_measure_per_kernel: bool = False,
        verbose: bool = False,
        performance_events: Iterable[str] = (),
        **others: object,
    ) -> None:
        warn_of_unrecorded(profiler_metrics=profiler_metrics, performance_events=performance_events)


class record_function(ContextDecorator):
    """Names a range of the profile, as a context manager or a decorator."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name
        self.args = args

    def _recreate_cm(self) -> record_function:
        # A decorated function may recurse, or run on several threads.
        return record_function(self.name, self.args)

    def __enter__(self) -> record_function:
        self._range = _C.begin_range(self.name, self.args or "")
        return self

    def __exit__(self, *exception: object) -> None:
        self._range.end()


def _checked(activities: Iterable[Any]) -> set[ProfilerActivity]:
    """A dict's values pick among a driver's kinds of record, of which there is one here."""
    found = {each for item in activities for each in (item if isinstance(item, dict) else [item])}
    if not all(isinstance(each, ProfilerActivity) for each in found):
        raise TypeError(f"profile: activities must be ProfilerActivity, got {found}")
    return found


class profile:
    """Records the ops of all threads: all the time, or in the steps that `schedule` picks."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Schedule | None = None,
        on_trace_ready: Callable[[Any], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: object = None,
        execution_trace_observer: object = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
        custom_trace_id_callback: Callable[[], str] | None = None,
        post_processing_timeout_s: float | None = None,
    ) -> None:
        self.activities = supported_activities() if activities is None else _checked(activities)
        wants_device = bool(use_cuda or self.activities - {ProfilerActivity.CPU})
        self._times_device = wants_device and len(supported_activities()) > 1
        warn_of_unrecorded(
            execution_trace_observer=execution_trace_observer,
            **{"an accelerator that is absent": wants_device and not self._times_device},
        )
        self.schedule = schedule
        self.on_trace_ready = on_trace_ready
        self.record_shapes = record_shapes or with_flops  # as in PyTorch
        self.profile_memory = profile_memory
        self.with_stack = with_stack
        self.with_flops = with_flops
        self.with_modules = with_modules
        self.experimental_config = experimental_config
        self.acc_events = acc_events
        self.custom_trace_id_callback = custom_trace_id_callback
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self._is_started = False
        self._collects = {"host": True, "device": True}
        self._recording: Recording | None = None
        self._step_range: _C.ProfileRange | None = None
        self._unread: list[Recording] = []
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
        self._end_step()
        self._end_cycle()

    def step(self) -> None:
        """Tells the schedule that the next step begins."""
        self._end_step()
        self.step_num += 1
        if self.current_action is ProfilerAction.RECORD_AND_SAVE:
            self._end_cycle()
        if self._is_started:
            self._begin_step()

    def toggle_collection_dynamic(
        self, enable: bool, activities: Iterable[ProfilerActivity]
    ) -> None:
        """Pauses or resumes the recording of these activities."""
        for activity in _checked(activities):
            self._collects["host" if activity is ProfilerActivity.CPU else "device"] = enable
        if self._recording is not None:
            self._recording.collect(**self._collects)

    def events(self) -> EventList[FunctionEvent]:
        """The events of the last finished cycle, or of all with `acc_events`."""
        while self._unread:
            self._unread.pop(0).add_to(self._events)
        return self._events

    function_events = property(events)

    @property
    def profiler(self) -> profile:
        """PyTorch keeps the events in a second object, which programs reach into."""
        return self

    @property
    def self_cpu_time_total(self) -> float:
        return self.events().self_cpu_time_total

    def key_averages(
        self,
        group_by_input_shape: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
    ) -> EventList[FunctionEventAvg]:
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def total_average(self) -> FunctionEventAvg:
        return self.events().total_average()

    def table(self, *arguments: Any, **options: Any) -> str:
        return self.events().table(*arguments, **options)

    def export_chrome_trace(
        self, path: str | os.PathLike[str], use_python_export: bool = False
    ) -> None:
        write_trace(path, self._finished("export_chrome_trace"), self._metadata)

    def export_stacks(
        self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total"
    ) -> None:
        if not self.with_stack:
            raise AssertionError("export_stacks: the profile needs with_stack=True")
        self._finished("export_stacks").export_stacks(path, metric)

    def export_memory_timeline(
        self, path: str | os.PathLike[str], device: str | None = None
    ) -> None:
        """Writes a plot if the name ends in .html, and otherwise the times and the totals."""
        if not self.profile_memory:
            raise ValueError("export_memory_timeline: the profile needs profile_memory=True")
        changes = self._finished("export_memory_timeline").memory
        if device is None:
            name = next((change.device for change in changes if change.device != "cpu"), "cpu")
        else:
            found = _C.resolve_device(device)
            name = "cpu" if found.type == "cpu" else f"{found.type}:{found.index or 0}"
        write_memory_timeline(path, [change for change in changes if change.device == name])

    def add_metadata(self, key: str, value: str) -> None:
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        self._metadata[key] = json.loads(value)

    preset_metadata_json = add_metadata_json

    def set_custom_trace_id_callback(self, callback: Callable[[], str]) -> None:
        self.custom_trace_id_callback = callback

    def get_trace_id(self) -> str | None:
        return self._metadata.get("trace_id")

    def _finished(self, caller: str) -> EventList[FunctionEvent]:
        if self._recording is not None and not self.events():
            raise RuntimeError(f"{caller}: stop the profiler first")
        return self.events()

    def _begin_step(self) -> None:
        self.current_action = (
            self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD
        )
        if self.current_action not in _RECORDING:
            self._end_cycle()
            return
        if self._recording is None:
            self._begin_cycle()
        if self.schedule:
            self._step_range = _C.begin_range(f"ProfilerStep#{self.step_num}")

    def _end_step(self) -> None:
        if self._step_range is not None:
            with self._step_range:
                self._step_range = None
                _C.flush()  # so that a step holds its own fused calls

    def _begin_cycle(self) -> None:
        make_id = self.custom_trace_id_callback
        self._metadata["trace_id"] = make_id() if make_id else uuid.uuid4().hex.upper()
        options = Options(
            shapes=bool(self.record_shapes),
            stacks=bool(self.with_stack),
            flops=bool(self.with_flops),
            memory=bool(self.profile_memory),
            device_time=self._times_device,
        )
        self._recording = Recording(options, self.with_modules or self.with_stack)
        self._recording.collect(**self._collects)

    def _end_cycle(self) -> None:
        recording, self._recording = self._recording, None
        if recording is None:
            return
        if not self.acc_events:
            self._unread, self._events = [], EventList()
        self._unread.append(recording)
        recording.stop()
        if self.on_trace_ready is not None and not recording.is_inherited:
            self.on_trace_ready(self)
