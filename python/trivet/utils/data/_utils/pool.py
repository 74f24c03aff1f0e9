"""A loader's worker processes, as the main process sees them."""

from __future__ import annotations

import contextlib
import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from multiprocessing import connection, util
from typing import Any

from trivet.multiprocessing._lifetime import describe_exit, stop

from .mailbox import Mailbox
from .worker import BELL, EndOfStream, Failure, Job

# A dead worker's line stays open if a process that it started lives on, so waiting also polls.
POLL_SECONDS = 0.5
# How long a worker may take to finish its batch once it is no longer wanted.
GRACE_SECONDS = 2.0


class Worker:
    """Takes as many requests at once as it has mailboxes, and answers them in order."""

    def __init__(self, context: Any, job: Job, depth: int) -> None:
        self.mailboxes = [Mailbox() for _ in range(depth)]
        self.asked = self.answered = 0
        self.line, far_end = socket.socketpair()
        self.line.setblocking(True)
        self.process = context.Process(target=job.run, args=(far_end, self.mailboxes), daemon=True)
        with far_end, contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self.process.start()
            undo.pop_all()

    def fileno(self) -> int:
        return self.line.fileno()

    def ask(self, request: Any) -> None:
        self.mailboxes[self.asked % len(self.mailboxes)].put(request)
        self.asked += 1
        with contextlib.suppress(ConnectionError):  # `take_answer` reports the death
            self.line.send(BELL, socket.MSG_NOSIGNAL)

    def take_answer(self) -> Mailbox:
        """Call once the line is readable or the process is gone."""
        with contextlib.suppress(ConnectionError, BlockingIOError):
            if self.line.recv(1, socket.MSG_DONTWAIT):
                self.answered += 1
                return self.mailboxes[(self.answered - 1) % len(self.mailboxes)]
        self.process.join(GRACE_SECONDS)
        raise RuntimeError(
            f"DataLoader worker (pid {self.process.pid}) exited unexpectedly: it "
            f"{describe_exit(self.process.exitcode)}"
        )

    def hang_up(self) -> None:
        # Closing would not do, as forked processes hold copies of this end.
        self.line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.line.close()
        for mailbox in self.mailboxes:
            mailbox.close()


def _shut_down(workers: list[Worker]) -> None:
    for worker in workers:
        worker.hang_up()
    stop([worker.process for worker in workers], GRACE_SECONDS)
    for worker in workers:
        if worker.process.exitcode is not None:  # unknown if the program reaps children itself
            worker.process.close()
        worker.close()


class WorkerPool:
    """Deals an epoch's requests out in turn, and asks a worker again for each batch that it gives.

    The workers stop when the pool is closed or collected, and at exit.
    """

    def __init__(
        self, context: Any, jobs: Iterable[Job], depth: int, timeout: float, in_order: bool
    ) -> None:
        self._depth = depth
        self._timeout = timeout
        self._in_order = in_order
        self._epoch = 0
        self._keys: Iterator[Any] = iter(())
        self._pending: deque[Worker] = deque()  # an entry for each request, oldest first
        self._workers: list[Worker] = []
        # Unlike weakref.finalize, this does nothing in a forked child that inherits the pool.
        self.close = util.Finalize(self, _shut_down, [self._workers], exitpriority=10)
        with self._closing_on_error():
            self._workers.extend(Worker(context, job, depth) for job in jobs)

    @property
    def is_open(self) -> bool:
        return self.close.still_active()

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """After an interruption between a bell and its count, the two sides would disagree."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def start_epoch(self, keys: Iterator[Any]) -> None:
        self._keys = iter(())
        while self._pending:  # of an epoch that was left early
            self._take(self._wait(), lambda mailbox: None)
        self._epoch += 1
        self._keys = keys
        with self._closing_on_error():
            for worker in self._workers * self._depth:
                self._ask(worker)

    def next_batch(self) -> Any:
        while self._pending:
            reply = self._take(self._wait(), Mailbox.get)
            if isinstance(reply, Failure):
                raise reply.exception()
            if not isinstance(reply, EndOfStream):
                return reply
        raise StopIteration

    def _ask(self, worker: Worker) -> None:
        for keys in islice(self._keys, 1):
            worker.ask((self._epoch, keys))
            self._pending.append(worker)

    def _take(self, worker: Worker, read: Callable[[Mailbox], Any]) -> Any:
        with self._closing_on_error():
            reply = read(worker.take_answer())
            self._pending.remove(worker)
            if not isinstance(reply, EndOfStream):
                self._ask(worker)
        return reply

    def _wait(self) -> Worker:
        """The worker whose batch is next, once it has answered or died."""
        if not self.is_open:
            raise RuntimeError("the DataLoader's workers were stopped by an earlier error")
        awaited: list[Any] = (
            [self._pending[0]] if self._in_order else list(dict.fromkeys(self._pending))
        )
        deadline = time.monotonic() + (self._timeout or math.inf)
        while (left := deadline - time.monotonic()) > 0:
            ready: list[Any] = connection.wait(awaited, min(left, POLL_SECONDS))
            if ready := ready or [worker for worker in awaited if not worker.process.is_alive()]:
                return ready[0]
        raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
