"""Streams and events.

A device runs its calls in the order of their submission, which meets every order that a program
can ask of its streams. So all the streams of a device are names for its one queue.
"""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

from .. import _C
from ..types import Device
from . import _choice


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.current: dict[_C.device, Stream] = {}
        # For each open `with`, the device and the stream to go back to.
        self.outer: list[tuple[_C.device, Stream]] = []


_state = _ThreadState()
_defaults: dict[tuple[type[Stream], _C.device], Stream] = {}


class Stream:
    _kind: ClassVar[str | None] = None  # `cuda` and `npu` each have a subclass

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        self.device = _choice.opened(device, self._kind)
        self.priority = priority

    @classmethod
    def _default(cls, device: Device = None) -> Stream:
        key = cls, _choice.resolve(device, cls._kind)
        return _defaults.get(key) or _defaults.setdefault(key, cls(key[1]))

    @classmethod
    def _current(cls, device: Device = None) -> Stream:
        return _state.current.get(_choice.resolve(device, cls._kind)) or cls._default(device)

    def synchronize(self) -> None:
        _C.synchronize(self.device)

    def query(self) -> bool:
        """Waits, since a mark that is queued now would never be reached at once."""
        self.synchronize()
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        if event.device != self.device:
            event.synchronize()

    def wait_stream(self, stream: Stream) -> None:
        if stream.device != self.device:
            stream.synchronize()

    def __enter__(self) -> Stream:
        _state.outer.append((_C.resolve_device(self.device.type), self._current(self.device)))
        set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        device, stream = _state.outer.pop()
        set_stream(stream)
        _C.set_current_device(device)

    def __repr__(self) -> str:
        return f"<Stream device={self.device} at {id(self):#x}>"


class Event:
    """A point in a device's work. One that has not been recorded counts as reached."""

    _streams: ClassVar[type[Stream]] = Stream

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self.device: _C.device | None = None
        self._mark: _C.Event | None = None

    def record(self, stream: Stream | None = None) -> None:
        self.device = (stream or self._streams._current()).device
        self._mark = _C.Event(self.device)

    def wait(self, stream: Stream | None = None) -> None:
        (stream or self._streams._current()).wait_event(self)

    def query(self) -> bool:
        return self._mark is None or self._mark.is_reached()

    def synchronize(self) -> None:
        if self._mark is not None:
            self._mark.wait()

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        if self._mark is None or end_event._mark is None:
            raise ValueError("elapsed_time: both events must have been recorded")
        return 1e3 * end_event._mark.seconds_since(self._mark)


def set_stream(stream: Stream) -> None:
    """Its device becomes the current one too."""
    _state.current[stream.device] = stream
    _C.set_current_device(stream.device)


def stream(stream: Stream | None) -> AbstractContextManager[object]:
    return stream or nullcontext()
