"""The labels that programs set for NVIDIA's profiler. They appear in Trivet's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _C

__all__ = ["mark", "range", "range_pop", "range_push"]


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.ranges: list[_C.ProfileRange] = []


_open = _OfThread()


def range_push(msg: str) -> int:
    """Returns the depth of the new range."""
    _open.ranges.append(_C.begin_range(msg))
    return len(_open.ranges) - 1


def range_pop() -> int:
    """Returns the depth of the range that ends, or -1 if there is none."""
    if not _open.ranges:
        return -1
    _open.ranges.pop().end()
    return len(_open.ranges)


def mark(msg: str) -> None:
    _C.begin_range(msg).end()


@contextmanager
def range(msg: str, *args: Any, **kwargs: Any) -> Iterator[None]:
    range_push(msg.format(*args, **kwargs))
    try:
        yield
    finally:
        range_pop()
