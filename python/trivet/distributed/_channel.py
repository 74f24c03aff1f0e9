"""Calls among the ranks of a group, on host memory.

In MPI, calls that do not match give garbage or wait forever. So the ranks first tell each other
what they have called, and data moves only if that is the same.
"""

import itertools
import struct
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from ._errors import DistBackendError, named
from ._progress import Progress, Stage, Task

# The most that every MPI allows. Lower tags number the messages of `send`.
LARGEST_TAG = 32767
_ANNOUNCEMENT_BYTES = 256
# Of `send`: the tag of the data, its size in bytes, and what it holds.
_HEADER = struct.Struct(f"<iq{_ANNOUNCEMENT_BYTES}s")


def _announcement(description: str) -> bytes:
    text = description.encode()
    if len(text) > _ANNOUNCEMENT_BYTES:
        text = text[:200] + f"... (checksum {zlib.crc32(text):08x})".encode()
    return text.ljust(_ANNOUNCEMENT_BYTES)


def _text(announcement: bytes | bytearray) -> str:
    return announcement.decode(errors="replace").rstrip()


class Channel:
    """`ranks` are the members' numbers in the job. All other ranks here count within the group."""

    def __init__(
        self, mpi: Any, progress: Progress, communicator: Any, ranks: Sequence[int], seconds: float
    ) -> None:
        self._mpi, self._progress = mpi, progress
        self._data, self._headers = communicator, communicator.Dup()
        self._ranks, self._seconds = ranks, seconds
        self._rank = communicator.Get_rank()
        self._message_numbers = itertools.cycle(range(LARGEST_TAG))

    def _submit(self, description: str, stages: Iterator[Stage], **options: Any) -> Task:
        return self._progress.submit(Task(description, stages, self._seconds, self, **options))

    def _check_present(self, peers: Sequence[int]) -> None:
        if gone := [self._ranks[x] for x in peers if self._ranks[x] in self._progress.departures]:
            raise DistBackendError(f"{named(gone)} ended without taking part")

    def _agree(self, description: str, members: Sequence[int]) -> Iterator[Stage]:
        peers = [member for member in members if member != self._rank]
        self._check_present(peers)
        own, theirs = _announcement(description), {x: bytearray(_ANNOUNCEMENT_BYTES) for x in peers}
        requests: list[Any] = []
        for peer, buffer in theirs.items():
            requests.append((self._data.Irecv(buffer, peer, LARGEST_TAG), [self._ranks[peer]]))
            requests.append((self._data.Isend(own, peer, LARGEST_TAG), [self._ranks[peer]]))
        yield Stage(requests)
        for peer, called in theirs.items():
            if called != own:
                raise DistBackendError(
                    f"rank {self._ranks[self._rank]} has called this, but rank {self._ranks[peer]} "
                    f"has called {_text(called)}"
                )

    def collective(
        self, description: str, start: Callable[[Any], Any] | None, seconds: float | None
    ) -> Task:
        """`start` takes the communicator, and returns the request that moves the data.

        `seconds` replace the channel's time limit.
        """

        def stages() -> Iterator[Stage]:
            yield from self._agree(description, range(len(self._ranks)))
            if start is not None:
                yield Stage([(start(self._data), ())])

        return self._progress.submit(Task(description, stages(), seconds or self._seconds, self))

    def send(self, contents: str, data: Any, peer: int, tag: int) -> Task:
        """A header goes first, and the data follows when that has been received."""

        def stages() -> Iterator[Stage]:
            self._check_present([peer])
            number = next(self._message_numbers)
            header = _HEADER.pack(number, len(data), _announcement(contents))
            yield Stage([(self._headers.Issend(header, peer, tag), [self._ranks[peer]])])
            yield Stage([(self._data.Isend(data, peer, number), ())])

        return self._submit(f"send of {contents}", stages(), line=None)

    def _first_sender(self, tag: int) -> Generator[Stage, None, int]:
        """MPICH 5.0 loses a message from another host that arrives before a receive from any rank
        is posted. A probe finds it."""
        status = self._mpi.Status()
        probe = SimpleNamespace(Test=partial(self._headers.Iprobe, tag=tag, status=status))
        yield Stage([(probe, [rank for i, rank in enumerate(self._ranks) if i != self._rank])])
        return int(status.Get_source())

    def receive(self, contents: str, data: Any, peer: int | None, tag: int) -> Task:
        """The task's result is the sender."""

        def stages() -> Generator[Stage, None, int]:
            sender = (yield from self._first_sender(tag)) if peer is None else peer
            header = bytearray(_HEADER.size)
            yield Stage([(self._headers.Irecv(header, sender, tag), [self._ranks[sender]])])
            number, size, sent = _HEADER.unpack(header)
            fits = sent == _announcement(contents)
            yield Stage([(self._data.Irecv(data if fits else bytearray(size), sender, number), ())])
            if not fits:
                raise DistBackendError(f"rank {self._ranks[sender]} has sent {_text(sent)}")
            return sender

        return self._submit(f"recv of {contents}", stages(), line=tag if peer is None else None)

    def subchannel(self, members: Sequence[int], seconds: float) -> Task:
        """Only the members call this. The task's result is their channel."""

        def stages() -> Generator[Stage, None, Channel]:
            yield from self._agree(description, members)
            # These calls block, but all members are known to be making them.
            communicator = self._data.Create_group(self._data.Get_group().Incl(members))
            ranks = [self._ranks[member] for member in members]
            return Channel(self._mpi, self._progress, communicator, ranks, seconds)

        description = f"new_group of {list(members)}"
        return self._progress.submit(Task(description, stages(), seconds, self))

    def close(self) -> None:
        """After the calls that are under way. MPI has room for only some thousand groups."""

        def stages() -> Iterator[Stage]:
            yield Stage([])
            self._data.Free()
            self._headers.Free()

        if self._progress.is_running:
            self._submit("destroy_process_group", stages())
