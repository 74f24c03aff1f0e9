"""Runs a function in several processes, and stops them all if one fails."""

from __future__ import annotations

import contextlib
import multiprocessing
import sys
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing import connection, util
from pathlib import Path
from typing import Any

from ._lifetime import describe_exit, exit_with_parent, signal_name, stop, wait_for

# How long the others may take to handle SIGTERM after one process has failed.
CLEAN_UP_SECONDS = 30.0


class ProcessException(Exception):
    def __init__(self, msg: str, error_index: int, error_pid: int, *details: Any) -> None:
        super().__init__(msg, error_index, error_pid, *details)
        self.msg = msg
        self.error_index = error_index
        self.error_pid = error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """The function raised; the message holds its traceback."""


class ProcessExitedException(ProcessException):
    """The process ended by a signal, or with an exit code other than zero."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid, exit_code, signal_name)
        self.exit_code = exit_code
        self.signal_name = signal_name


def _run(function: Callable[..., Any], index: int, args: tuple[Any, ...], report: Path) -> None:
    exit_with_parent()
    try:
        with contextlib.suppress(KeyboardInterrupt):  # the parent gets it too, and reports it
            function(index, *args)
    except Exception as error:
        sys.last_value = error  # as for any uncaught exception; it tells a rank that it has failed
        report.write_text(traceback.format_exc(), errors="backslashreplace")
        raise SystemExit(1) from None


class ProcessContext:
    """The processes of one `spawn`."""

    def __init__(self) -> None:
        self.processes: list[Any] = []
        self._folder = tempfile.mkdtemp(dir=util.get_temp_dir())  # removed when this process exits

    def _report(self, index: int) -> Path:
        """A file, since a process would block on writing a long traceback to a pipe."""
        return Path(self._folder, str(index))

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Waits for a process to end, and says whether all have. Raises if one has failed."""
        codes = [process.exitcode for process in self.processes]
        running = {
            p.sentinel: p for p, code in zip(self.processes, codes, strict=True) if code is None
        }
        if running and not any(codes):
            for sentinel in connection.wait(running, timeout):
                running[sentinel].join()
            codes = [process.exitcode for process in self.processes]
        for index, code in enumerate(codes):
            if code:
                self._stop_all(grace_period or 0)
                raise self._failure(index, code)
        return None not in codes

    def _stop_all(self, grace_seconds: float) -> None:
        wait_for(self.processes, grace_seconds)
        for process in self.processes:
            process.terminate()
        stop(self.processes, grace_seconds or CLEAN_UP_SECONDS)

    def _failure(self, index: int, code: int) -> ProcessException:
        pid, report = self.processes[index].pid, self._report(index)
        if report.exists():
            return ProcessRaisedException(
                f"process {index} raised:\n{report.read_text()}", index, pid
            )
        name = signal_name(-code) if code < 0 else None
        return ProcessExitedException(
            f"process {index} {describe_exit(code)}", index, pid, code, name
        )


def start_processes(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Calls `fn(index, *args)` in each of `nprocs` processes. Without `join`, returns them."""
    starter: Any = multiprocessing.get_context(start_method)
    context = ProcessContext()
    for index in range(nprocs):
        arguments = (fn, index, args, context._report(index))
        process = starter.Process(target=_run, args=arguments, daemon=daemon)
        process.start()
        context.processes.append(process)
    if not join:
        return context
    while not context.join():
        pass
    return None


spawn = start_processes
