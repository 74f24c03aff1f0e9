"""This process as a rank: how it starts MPI, and how it leaves the job."""

import atexit
import contextlib
import ctypes
import multiprocessing.util
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import _launchers
from ._channel import Channel
from ._errors import DistError, DistNetworkError
from ._progress import Progress, Stage, Task
from ._rendezvous import Rendezvous

_SECONDS_FOR_A_FAREWELL = 10
_SECONDS_TO_EXIT_AFTER_AN_EXCEPTION = 5

# UCX, the transport under MPI, would take over SIGHUP and the signals of the crash report.
_NO_SIGNAL_HANDLERS = {"UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0"}
# On one host, nothing should listen on the network.
_ONE_HOST = {"UCX_TLS": "sm,self", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo"}


@contextlib.contextmanager
def _variables(defaults: dict[str, str], forced: dict[str, str] | None = None) -> Iterator[None]:
    """For MPI alone: the program's children do not inherit them."""
    values = {name: x for name, x in defaults.items() if name not in os.environ} | (forced or {})
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _load_mpi() -> Any:
    try:
        import mpi4py

        mpi4py.rc.initialize = False
        with _variables(_NO_SIGNAL_HANDLERS):
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise DistError(
            f"several ranks need MPI: pip install 'trivet[distributed]' ({error})"
        ) from error
    return MPI


def _initialize(mpi: Any) -> None:
    """This waits for all ranks. mpi4py's own call would keep the GIL, so no thread could end it."""
    level = ctypes.c_int(mpi.THREAD_MULTIPLE)
    ctypes.CDLL(mpi.__file__).MPI_Init_thread(None, None, level, ctypes.byref(level))
    for communicator in (mpi.COMM_WORLD, mpi.COMM_SELF):
        communicator.Set_errhandler(mpi.ERRORS_RETURN)


def _exit_after(seconds: float, last_words: Callable[[], Any]) -> threading.Timer:
    def exit_now() -> None:
        try:
            last_words()
            sys.stdout.flush()
        finally:
            os._exit(1)

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), exit_now)
    timer.daemon = True
    timer.start()
    return timer


def _relies_on_the_launcher(library: str) -> bool:
    """A plain MPICH does better without `srun --mpi=pmi2`, under which it often fails to start,
    and waits forever for a rank that has died."""
    if "Open MPI" in library:
        return "PMI_RANK" not in os.environ
    is_plain = library.startswith("MPICH") and "--with-pmi" not in library
    return "PMI_RANK" in os.environ and not (is_plain and _launchers.is_srun())


def _start_mpi(
    mpi: Any, rank: int, size: int, seconds: float, meet: Callable[[], Rendezvous]
) -> Rendezvous | None:
    """Through the launcher, if that is this MPI's. Otherwise the ranks `meet` by themselves."""
    if mpi.Is_initialized():
        return None
    library, place = mpi.Get_library_version(), _launchers.place()
    if place and place[:2] == (rank, size) and _relies_on_the_launcher(library):

        def give_up() -> None:
            _unlink_shared_memory()
            message = f"rank {rank} ends, because not all {size} ranks joined in {seconds:g} s"
            print(f"trivet: {message}", file=sys.stderr, flush=True)

        timer = _exit_after(seconds, give_up)
        try:
            with _variables(_ONE_HOST if place.local_size == size else {}):
                _initialize(mpi)
        finally:
            timer.cancel()
        _launchers.note_membership(True)
        return None
    if "Open MPI" in library:
        raise DistError("mpi4py has found Open MPI, whose ranks must be started by mpirun or srun")
    rendezvous = meet()
    pmi = {"PMI_FD": rendezvous.pmi.fileno(), "PMI_RANK": rank, "PMI_SIZE": size}
    forced = {name: str(number) for name, number in pmi.items()} | {"MPIR_CVAR_PMI_VERSION": "1"}
    with _variables(_ONE_HOST if rendezvous.is_on_one_host else {}, forced):
        _initialize(mpi)
    return rendezvous


def _unlink_shared_memory() -> None:
    """Once all ranks have mapped it. MPICH would leave its file behind if they were killed."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    for name in set(re.findall(r"/dev/shm/mpich_shm_\w+$", maps, re.MULTILINE)):
        Path(name).unlink(missing_ok=True)


def _fatal_exception() -> BaseException | None:
    is_interactive = hasattr(sys, "ps1") or sys.flags.inspect
    return None if is_interactive else getattr(sys, "last_value", None)


def _limit_the_exit_after_an_exception(leave: Callable[[], Any]) -> None:
    """Python waits for the program's threads before it exits, and they may never end."""
    report = sys.excepthook

    def report_and_limit(kind: Any, error: BaseException, trace: Any) -> None:
        report(kind, error, trace)
        if error is _fatal_exception():
            _exit_after(_SECONDS_TO_EXIT_AFTER_AN_EXCEPTION, leave)

    sys.excepthook = report_and_limit


class _Farewell:
    """Stands for MPI's request to send one, and ends when this rank owes the peer nothing more."""

    def __init__(self, request: Any, peer: int, progress: Progress, waits_for_peer: bool) -> None:
        self._request, self._peer = request, peer
        self._progress, self._waits_for_peer = progress, waits_for_peer

    def Test(self) -> bool:
        has_left = self._peer in self._progress.departures
        if self._waits_for_peer:
            return self._request.Test() and has_left
        return has_left or self._request.Test()


class World:
    """There is one at most in a process's life, since MPI cannot start twice."""

    def __init__(self, init_method: str, rank: int, size: int, seconds: float) -> None:
        def meet() -> Rendezvous:
            rendezvous = Rendezvous(init_method, rank, size, seconds)
            rendezvous.watch(self._progress.note_departure)  # MPI's start has no time limit
            return rendezvous

        self.rank, self.size = rank, size
        self.mpi = mpi = _load_mpi()
        self._progress = Progress(self._receive_farewell)
        self._owns_mpi = not mpi.Is_initialized()
        self._rendezvous = _start_mpi(mpi, rank, size, seconds, meet)
        found = mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()
        if found != (rank, size):
            raise DistNetworkError(
                f"this is rank {rank} of {size}, but MPI has made it rank {found[0]} of "
                f"{found[1]}. Use the mpirun that belongs to mpi4py's library; without one, import "
                "mpi4py.MPI only after the process group has started"
            )
        self._farewells = mpi.COMM_WORLD.Dup()
        everyone = mpi.COMM_WORLD.Dup()
        self.channel = Channel(mpi, self._progress, everyone, range(size), seconds)
        _unlink_shared_memory()
        self._progress.start()
        # A child of `multiprocessing` runs only its finalizers.
        leave_once = multiprocessing.util.Finalize(None, self._leave, exitpriority=0)
        atexit.register(leave_once)
        _limit_the_exit_after_an_exception(leave_once)

    def _receive_farewell(self) -> int | None:
        status = self.mpi.Status()
        message = self._farewells.Improbe(status=status)
        if message is None:
            return None
        message.Recv(bytearray())
        return int(status.Get_source())

    def _say_farewell(self) -> None:
        """Under a launcher, MPI must end on all ranks together. Otherwise this rank can exit as
        soon as the others have all that it has sent, and its exit status is seen at once."""
        together = self._rendezvous is None

        def stages() -> Iterator[Stage]:
            requests: list[Any] = []
            for peer in set(range(self.size)) - {self.rank}:
                if together or peer not in self._progress.departures:
                    request = self._farewells.Issend(b"", peer)
                    requests.append((_Farewell(request, peer, self._progress, together), [peer]))
            yield Stage(requests)

        seconds = float("inf") if together else _SECONDS_FOR_A_FAREWELL
        self._progress.submit(Task("farewell", stages(), seconds, self)).ended.wait()

    def _failure(self) -> str | None:
        if (error := _fatal_exception()) is not None:
            return "raised " + traceback.format_exception_only(error)[0].splitlines()[0][:500]
        if self._progress.abandoned:
            return f"gave up {self._progress.abandoned[0].error}"
        return None

    def _leave(self) -> None:
        failure = self._failure()
        if failure is None:
            self._say_farewell()
        self._progress.stop()
        if self._rendezvous:
            self._rendezvous.leave(failure)
        elif failure:
            print(f"trivet: rank {self.rank} of {self.size} {failure}", file=sys.stderr, flush=True)
            sys.stdout.flush()
            self.mpi.COMM_WORLD.Abort(1)
        elif self._owns_mpi:
            self.mpi.Finalize()
            _launchers.note_membership(False)


_world: World | None = None


def join(init_method: str, rank: int, size: int, seconds: float) -> World:
    global _world
    if _world is None:
        _world = World(init_method, rank, size, seconds)
    if (_world.rank, _world.size) != (rank, size):
        raise DistError(
            f"this process has been rank {_world.rank} of {_world.size}, and MPI does not let it "
            f"become rank {rank} of {size}"
        )
    return _world
