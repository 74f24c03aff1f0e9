"""How child processes end."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from multiprocessing.process import BaseProcess

WATCH_SECONDS = 0.5


def exit_with_parent() -> None:
    """Ends this process soon after its parent's end, even if that is by SIGKILL.

    Linux's parent-death signal will not do, as it comes when the thread that forked ends.
    """
    parent, first_parent_id = multiprocessing.parent_process(), os.getppid()

    def watch() -> None:
        # `is_alive` watches a pipe, which another child of the parent may be holding open.
        while parent is not None and parent.is_alive() and os.getppid() == first_parent_id:
            parent.join(WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="parent watch", daemon=True).start()


def wait_for(processes: Sequence[BaseProcess], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        process.join(max(0.0, deadline - time.monotonic()))


def stop(processes: Sequence[BaseProcess], grace_seconds: float) -> None:
    """Kills the processes that have not ended by themselves in time."""
    try:
        wait_for(processes, grace_seconds)
    finally:
        for process in processes:
            process.kill()
            process.join()


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def describe_exit(code: int | None) -> str:
    if code is None:
        return "stopped answering"
    if code >= 0:
        return f"ended with exit code {code}"
    hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return f"was killed by {signal_name(-code)}{hint}"
