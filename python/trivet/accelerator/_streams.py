"""Streams and events.

A device runs its calls in the order of their submission, which meets every order that a program
can ask of its streams. So all the streams of a device are names for its one queue.
"""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from .. import _C
from ..types import Device
from . import _choice


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.current: dict[_C.device, Stream] = {}
        # For each open `with`, the device and the stream to go back to.
        self.outer: list[tuple[_C.device, Stream]] = []


_state = _ThreadState()


class Stream:
    def __init__(self, device: Device = None, priority: int = 0) -> None:
        self.device = _choice.opened(device)
        self.priority = priority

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
        _state.outer.append((_choice.resolve(), current_stream(self.device)))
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

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self.device: _C.device | None = None
        self._mark: _C.Event | None = None

    def record(self, stream: Stream | None = None) -> None:
        self.device = (stream or current_stream()).device
        self._mark = _C.Event(self.device)

    def wait(self, stream: Stream | None = None) -> None:
        (stream or current_stream()).wait_event(self)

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


_default_stream_of = cache(Stream)


def default_stream(device: Device = None) -> Stream:
    return _default_stream_of(_choice.resolve(device))


def current_stream(device: Device = None) -> Stream:
    return _state.current.get(_choice.resolve(device)) or default_stream(device)


def set_stream(stream: Stream) -> None:
    """Its device becomes the current one too."""
    _state.current[stream.device] = stream
    _C.set_current_device(stream.device)


def stream(stream: Stream | None) -> AbstractContextManager[object]:
    return stream or nullcontext()
