"""Calls a function in another process, so that a driver's crash or hang is a finding."""

import contextlib
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..multiprocessing._lifetime import describe_exit


class WorkerLost(Exception):
    """The process died, or gave no answer in time."""


class Worker:
    """The process is forked at the first call, and again after it has been lost or stopped. So the
    caller itself must never open an accelerator."""

    def __init__(self, seconds_for_a_call: float) -> None:
        self._seconds = seconds_for_a_call
        self._running: tuple[BaseProcess, Connection, Connection] | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        process, pipe, _ = self._running = self._running or _start()
        pipe.send((function, arguments))
        ready = wait([pipe, process.sentinel], self._seconds)
        if not ready:
            self.stop()
            raise WorkerLost(f"the process gave no answer in {self._seconds:g} s")
        if pipe not in ready:
            process.join()
            self.stop()
            raise WorkerLost(f"the process {describe_exit(process.exitcode)}")
        result, error = pipe.recv()
        if error is not None:
            raise RuntimeError(error)
        return result

    def stop(self) -> None:
        if self._running is not None:
            (process, *ends), self._running = self._running, None
            process.kill()
            process.join()
            for end in ends:
                end.close()


def _start() -> tuple[BaseProcess, Connection, Connection]:
    """The far end stays open here too, or a call to a process that has died would raise SIGPIPE."""
    context = multiprocessing.get_context("fork")
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far, near), daemon=True)
    process.start()
    return process, near, far


def _serve(pipe: Connection, callers_end: Connection) -> None:
    callers_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller stops this process
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            answer: tuple[Any, str | None]
            try:
                answer = function(*arguments), None
            except Exception as error:
                answer = None, str(error) or type(error).__name__
            pipe.send(answer)
