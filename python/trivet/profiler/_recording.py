"""One stretch of recording, and the linked events that are made from its records."""

from __future__ import annotations

import os
import sys
import threading
from collections import Counter
from typing import Any, NamedTuple

from .. import _C
from ..nn.modules import _hooks
from ._events import EventList, FunctionEvent, Interval, Kernel, MemoryChange

_PREFIXES = {"op": "aten::", "graph": "graph::"}


class Options(NamedTuple):
    events: bool = True
    shapes: bool = False
    stacks: bool = False
    flops: bool = False
    memory: bool = False
    device_time: bool = False


class _ModuleRanges:
    """Puts each call of a module in a range such as "nn.Module: Linear_0", while it has users."""

    def __init__(self) -> None:
        self._users = 0
        self._handles: list[Any] = []
        self._numbers: dict[str, dict[int, int]] = {}
        self._open: dict[int, list[tuple[object, _C.ProfileRange]]] = {}  # by thread

    def add_user(self) -> None:
        self._users += 1
        if self._users == 1:
            self._handles = [
                _hooks.register_module_forward_pre_hook(self._begin),
                _hooks.register_module_forward_hook(self._end, always_call=True),
            ]

    def remove_user(self) -> None:
        self._users -= 1
        if self._users == 0:
            for holder in self._handles:
                holder.remove()
            self._numbers.clear()
            self._open.clear()

    def _begin(self, module: object, _: object) -> None:
        kind = type(module).__name__
        numbers = self._numbers.setdefault(kind, {})
        name = f"nn.Module: {kind}_{numbers.setdefault(id(module), len(numbers))}"
        self._open.setdefault(threading.get_ident(), []).append((module, _C.begin_range(name)))

    def _end(self, module: object, *_: object) -> None:
        ranges = self._open.get(threading.get_ident())
        if ranges and ranges[-1][0] is module:  # or else it was entered before the profile began
            ranges.pop()[1].end()


_module_ranges = _ModuleRanges()


class Recording:
    """Begins at once. Its records become Python objects only when somebody reads them."""

    def __init__(self, options: Options, with_modules: bool, most_events: int = sys.maxsize):
        self.options = options
        self._with_modules = with_modules
        self._process = os.getpid()
        self._profile = _C.Profile(_C.ProfileOptions(*options), most_events)
        self._thread_names: dict[int, str] = {}
        self._note_threads()
        if with_modules:
            _module_ranges.add_user()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child's copy, which records nothing."""
        return self._process != os.getpid()

    @property
    def is_cut_short(self) -> bool:
        return self._records.is_cut_short

    def collect(self, host: bool, device: bool) -> None:
        wanted = self.options if host else Options(events=False)
        wanted = wanted._replace(device_time=device and self.options.device_time)
        self._profile.set_options(_C.ProfileOptions(*wanted))

    def stop(self) -> None:
        try:
            self._profile.finish_work()
        finally:  # a fault of the device loses only its own times
            self._records = self._profile.stop()
            self._note_threads()
            if self._with_modules:
                _module_ranges.remove_user()

    def _note_threads(self) -> None:
        self._thread_names |= {each.native_id or 0: each.name for each in threading.enumerate()}

    def add_to(self, events: EventList[FunctionEvent]) -> None:
        """Another profile may have asked for more at the same time, which is left out here."""
        by_id = _linked_events(self._records, self.options)
        events += by_id.values()
        if self.options.device_time:
            events.kernels += _kernels(self._records, by_id)
        if self.options.memory:
            changes = _memory_changes(self._records, by_id)
            events += [_lone_change(change) for change in changes if change.event is None]
            events.memory += changes
            events.has_memory = True
        events.thread_names |= self._thread_names
        for event in reversed(by_id.values()):
            _add_up(event)


def _linked_events(records: _C.ProfileRecords, options: Options) -> dict[int, FunctionEvent]:
    by_id: dict[int, FunctionEvent] = {}
    for record in records.events():
        number, kind, name, details, parent, thread, start, duration = record[:8]
        shapes, dtypes, stack, sequence, forward, flops = record[8:]
        name = _PREFIXES.get(kind, "") + name
        by_id[number] = event = FunctionEvent(
            id=number,
            name=name,
            key="ProfilerStep*" if name.startswith("ProfilerStep#") else name,
            details=details,
            is_user_annotation=kind == "range",
            thread=thread,
            time_range=Interval(start / 1000, (start + duration) / 1000),
            count=1,
            cpu_time_total=duration / 1000,
            input_shapes=shapes if options.shapes else [],
            input_dtypes=dtypes if options.shapes else [],
            stack=list(stack) if options.stacks else [],
            flops=flops if options.flops else 0,
            sequence_nr=sequence,
            forward=by_id.get(forward),
            cpu_parent=by_id.get(parent),
        )
        if event.cpu_parent is not None:
            event.cpu_parent.cpu_children.append(event)
    return by_id


def _kernels(records: _C.ProfileRecords, by_id: dict[int, FunctionEvent]) -> list[Kernel]:
    kernels = []
    for number, name, device, start, duration in records.device_work():
        kernels.append(Kernel(name, device, duration / 1000, start / 1000, by_id.get(number)))
        if number in by_id:
            by_id[number].kernels.append(kernels[-1])
            by_id[number].self_device_time_total += duration / 1000
    return kernels


def _memory_changes(
    records: _C.ProfileRecords, by_id: dict[int, FunctionEvent]
) -> list[MemoryChange]:
    """As in PyTorch, freeing what was allocated before the start does not count."""
    changes = []
    totals: Counter[str] = Counter()
    live: set[tuple[str, int]] = set()
    for number, thread, time, device, address, count in records.memory():
        if count < 0 and (device, address) not in live:
            continue
        (live.add if count > 0 else live.remove)((device, address))
        totals[device] += count
        event = by_id.get(number)
        changes.append(
            MemoryChange(time / 1000, device, count, totals[device], address, thread, event)
        )
        if event is not None:
            _charge(event, changes[-1])
    return changes


def _charge(event: FunctionEvent, change: MemoryChange) -> None:
    if change.device == "cpu":
        event.self_cpu_memory_usage += change.bytes
    else:
        event.self_device_memory_usage += change.bytes


def _lone_change(change: MemoryChange) -> FunctionEvent:
    name, instant = "[memory]", Interval(change.time, change.time)
    event = FunctionEvent(
        id=-1, name=name, key=name, thread=change.thread, time_range=instant, count=1
    )
    _charge(event, change)
    _add_up(event)
    return event


def _add_up(event: FunctionEvent) -> None:
    """Completes the figures of an event, after those of its children."""
    event.self_cpu_time_total = event.cpu_time_total
    event.device_time_total = event.self_device_time_total
    event.cpu_memory_usage = event.self_cpu_memory_usage
    event.device_memory_usage = event.self_device_memory_usage
    for child in event.cpu_children:
        event.self_cpu_time_total = max(event.self_cpu_time_total - child.cpu_time_total, 0)
        event.device_time_total += child.device_time_total
        event.cpu_memory_usage += child.cpu_memory_usage
        event.device_memory_usage += child.device_memory_usage
