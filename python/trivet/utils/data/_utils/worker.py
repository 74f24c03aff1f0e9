"""What runs in a loader's worker process."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import trivet

from .fetch import Fetch, Source

if TYPE_CHECKING:
    from socket import socket

    from .mailbox import Mailbox

BELL = b"\0"


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describes this process if it is a loader's worker. `dataset` is the worker's own copy."""
    return _info


class EndOfStream:
    """The reply of a worker whose IterableDataset has run out."""


class _Verbatim(str):
    def __repr__(self) -> str:  # KeyError shows its message's repr, which would be one long line
        return self


class Failure:
    """The reply in place of a batch, for the exception that is being handled."""

    def __init__(self, error: Exception, worker: int) -> None:
        import traceback

        self.kind: type[Exception] = next(kind for kind in type(error).__mro__ if _picklable(kind))
        self.message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker}.\n"
            f"Original {traceback.format_exc()}"
        )

    def exception(self) -> Exception:
        try:
            return self.kind(_Verbatim(self.message))
        except Exception:  # its constructor wants other arguments
            return RuntimeError(self.message)


def _picklable(kind: type) -> bool:
    try:
        return bool(pickle.dumps(kind))
    except (pickle.PicklingError, AttributeError):
        return False


def _seed_generators(base_seed: int, worker: int) -> None:
    import random

    import numpy

    random.seed(base_seed + worker)
    trivet.manual_seed(base_seed + worker)
    # Hashed, since NumPy's generator is the same as `random`'s and would repeat its stream.
    entropy = [worker, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    numpy.random.seed(numpy.random.SeedSequence(entropy).generate_state(4))


class Job:
    """Answers each request, an epoch's number and a batch's keys, in the mailbox that held it."""

    def __init__(
        self,
        source: Source,
        worker: int,
        workers: int,
        base_seed: int,
        init: Callable[[int], None] | None,
    ) -> None:
        self.source = source
        self.info = WorkerInfo(worker, workers, base_seed + worker, source.dataset)
        self.init = init
        self.init_failure: Failure | None = None
        self.epoch: int | None = None
        self.fetch: Fetch

    def run(self, line: socket, mailboxes: list[Mailbox]) -> None:
        """Serves until the loader hangs up. A byte on `line` says that the next mailbox is full."""
        self._set_up()
        line.setblocking(True)
        with contextlib.suppress(ConnectionError):
            for mailbox in cycle(mailboxes):
                if not line.recv(1):
                    return
                self._answer(mailbox)
                line.send(BELL)

    def _set_up(self) -> None:
        global _info
        _info = self.info
        _leave_signals_to_parent()
        trivet.set_num_threads(1)
        _seed_generators(self.info.seed - self.info.id, self.info.id)
        try:
            if self.init is not None:
                self.init(self.info.id)
        except Exception as error:
            self.init_failure = Failure(error, self.info.id)

    def _answer(self, mailbox: Mailbox) -> None:
        try:
            mailbox.put(self.init_failure or self._batch(*mailbox.get()))
        except Exception as error:
            ended = isinstance(error, StopIteration) and self.source.is_stream
            mailbox.put(EndOfStream() if ended else Failure(error, self.info.id))

    def _batch(self, epoch: int, keys: Any) -> Any:
        if epoch != self.epoch:
            self.fetch, self.epoch = self.source.start_epoch(), epoch
        return self.fetch(keys)


def _leave_signals_to_parent() -> None:
    import signal

    from trivet.multiprocessing._lifetime import exit_with_parent

    # Ctrl-C reaches the whole process group. SIG_IGN would pass on to programs that a dataset runs.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    exit_with_parent()
