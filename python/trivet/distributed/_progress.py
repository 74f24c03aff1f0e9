"""The thread that makes every call to MPI, so that data moves while the program computes.

It polls, and waits in no call. So tasks of different groups cannot hold each other up, and
each has a deadline.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from ._errors import DistBackendError, named

_LONGEST_PAUSE = 0.002
_IDLE_PAUSE = 0.1
# A rank's last message and its farewell may overtake each other.
_SECONDS_FOR_A_LAST_MESSAGE = 0.5


@dataclass
class Stage:
    """MPI's requests that a task waits for. Each has the ranks of which one must act for it to
    end, or none if all have agreed to the call and only the data is left to move."""

    requests: list[tuple[Any, Collection[int]]]
    start: float = field(default_factory=time.monotonic)

    @property
    def moves_data(self) -> bool:
        return bool(self.requests) and not any(ranks for _, ranks in self.requests)


@dataclass(eq=False)
class Task:
    description: str
    stages: Iterator[Stage]
    seconds: float
    group: Hashable
    line: Hashable = "collectives"  # a group's tasks in one line take turns; None is no line
    stage: Stage | None = None
    result: Any = None  # what the generator of `stages` returns
    error: Exception | None = None
    is_awaited: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def wait(self, seconds: float | None = None) -> Any:
        self.is_awaited = True
        if not self.ended.wait(seconds):
            raise DistBackendError(f"{self.description}: timed out after {seconds:g} s")
        if self.error:
            raise self.error
        return self.result


class Progress:
    def __init__(self, receive_farewell: Callable[[], int | None]) -> None:
        self.departures: dict[int, float] = {}  # when each rank that has ended said so
        self.abandoned: list[Task] = []  # MPI may still write into their buffers
        self._receive_farewell = receive_farewell
        self._submitted: SimpleQueue[Task | None] = SimpleQueue()
        self._tasks: list[Task] = []
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._run, name="MPI progress", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return os.getpid() == self._process and self._thread.is_alive()

    def submit(self, task: Task) -> Task:
        if not self.is_running:
            raise DistBackendError(
                f"{task.description}: this process is a rank's child, or has left its job"
            )
        self._submitted.put(task)
        return task

    def note_departure(self, rank: int) -> None:
        self.departures.setdefault(rank, time.monotonic())

    def _is_moving_data(self) -> bool:
        return any(task.stage and task.stage.moves_data for task in self._tasks)

    def stop(self) -> None:
        self._submitted.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                task = self._submitted.get(timeout=self._pause())
            except Empty:
                self._sweep()
                continue
            if task is None:
                return
            self._tasks.append(task)

    def _pause(self) -> float:
        """MPI moves data only while it is polled, and polling takes the program's core."""
        stages = [task.stage for task in self._tasks if task.stage]
        if not stages:
            return 0 if self._tasks else _IDLE_PAUSE
        if self._is_moving_data() and any(task.is_awaited for task in self._tasks):
            os.sched_yield()
            return 0
        return min(_LONGEST_PAUSE, (time.monotonic() - max(x.start for x in stages)) / 8)

    def _sweep(self) -> None:
        while (rank := self._receive_farewell()) is not None:
            self.note_departure(rank)
        busy_lines = set()
        for task in list(self._tasks):
            if task.line is not None and (task.group, task.line) in busy_lines:
                continue
            try:
                if not self._advance(task):
                    busy_lines.add((task.group, task.line))
                    continue
            except Exception as error:
                task.error = DistBackendError(f"{task.description}: {error}")
                if task.stage and task.stage.requests:
                    self.abandoned.append(task)
            self._tasks.remove(task)
            task.ended.set()

    def _advance(self, task: Task) -> bool:
        """Returns whether the task has ended."""
        if task.stage is None:
            for earlier in self.abandoned:
                if earlier.group is task.group:
                    raise DistBackendError(f"the group is unusable since {earlier.error}")
        while True:
            if stage := task.stage:
                stage.requests = [each for each in stage.requests if not each[0].Test()]
                if stage.requests:
                    self._check_hope(stage, task.seconds)
                    return False
            try:
                task.stage = next(task.stages)
            except StopIteration as end:
                task.result = end.value
                return True

    def _check_hope(self, stage: Stage, seconds: float) -> None:
        now = time.monotonic()
        gone = {
            x
            for x, when in self.departures.copy().items()
            if now - when > _SECONDS_FOR_A_LAST_MESSAGE
        }
        for _, ranks in stage.requests:
            if ranks and gone.issuperset(ranks):
                raise DistBackendError(f"{named(ranks)} ended without taking part")
        if now - stage.start > seconds:
            late = [rank for _, ranks in stage.requests for rank in ranks]
            cause = f"waiting for {named(late)}" if late else "while the data was moving"
            raise DistBackendError(f"timed out after {seconds:g} s, {cause}")
