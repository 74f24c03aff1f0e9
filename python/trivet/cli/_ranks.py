"""Starts the ranks of a job, or one for `mpirun`, and ends them all when one fails.

Like the `exec` that they stand in for, these functions unwind nothing of their caller's.
"""

import contextlib
import ctypes
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from .. import _C, _launchers
from ..multiprocessing._lifetime import describe_exit

# How long the others have after one rank's failure. Asked to stop, they may be saving their state.
SECONDS_AFTER_A_FAILURE = 3
SECONDS_AFTER_A_REQUEST = 30

_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_AWAITED = _STOPS | {signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD}
_SET_PARENT_DEATH_SIGNAL = 1

BecomeRank = Callable[[dict[str, str]], NoReturn]  # given its variables


def _unless_set(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not os.environ.get(name)}


def _variables_under_a_launcher(place: _launchers.Place) -> dict[str, str]:
    """What `--nproc` would set, for a rank that `mpirun` or `srun` has started."""
    # The launcher may have bound this rank to its share already.
    share = (_C.cgroup_core_limit() or os.cpu_count() or 1) // place.local_size
    threads = {"OMP_NUM_THREADS": str(max(1, min(share, _C.get_num_threads())))}
    return _launchers.variables_for(place) | _unless_set(threads | _launchers.slurm_meeting_point())


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _variables_of_each(count: int) -> list[dict[str, str]]:
    defaults = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(_free_port()),
        "OMP_NUM_THREADS": str(max(1, _C.get_num_threads() // count)),
        "PYTHONUNBUFFERED": "1",  # or a rank that is ended would lose its last lines
    }
    shared = _unless_set(defaults) | {
        "GROUP_RANK": "0",
        "GROUP_WORLD_SIZE": "1",
        "ROLE_NAME": "default",
        "ROLE_WORLD_SIZE": str(count),
        "TORCHELASTIC_MAX_RESTARTS": "0",
        "TORCHELASTIC_RESTART_COUNT": "0",
        "TORCHELASTIC_RUN_ID": "none",
    }
    places = (_launchers.Place(rank, count, rank, count) for rank in range(count))
    return [shared | _launchers.variables_for(x) | {"ROLE_RANK": str(x.rank)} for x in places]


def _fork(become_rank: Callable[[], NoReturn]) -> int:
    """The child does not outlive this process."""
    launcher = os.getpid()
    if process := os.fork():
        return process
    try:
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)
        if os.getppid() == launcher:
            become_rank()
    except OSError as error:
        print(f"trivet: error: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _hold_signals() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, no status would be kept
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)


def _report(rank: int, count: int, code: int) -> int:
    """Returns the status that a shell would give, but never that of a success."""
    end = describe_exit(code) if code else "exited without leaving the job, as os._exit does"
    os.write(2, f"trivet: rank {rank} of {count} {end}\n".encode())
    return max(code, 1) if code >= 0 else 128 - code


class _Job:
    """Each rank leads a process group, so that whatever it has started can be ended with it.

    A rank that has ended is not reaped before the job's end, so that its number stays its own.
    """

    def __init__(self) -> None:
        self.processes: list[int] = []
        self._running: set[int] = set()

    def start(self, become_rank: BecomeRank, variables: dict[str, str]) -> None:
        def lead_a_group() -> NoReturn:
            os.setsid()
            become_rank(variables)

        self.processes.append(process := _fork(lead_a_group))
        self._running.add(process)

    def _newly_ended(self) -> list[tuple[int, int]]:
        """Each with its rank and exit code, and first those that a signal has ended."""
        ended = []
        for process in sorted(self._running):
            if state := os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                self._running.remove(process)
                code = state.si_status if state.si_code == os.CLD_EXITED else -state.si_status
                ended.append((self.processes.index(process), code))
        return sorted(ended, key=lambda each: each[1] >= 0)

    def _signal_ranks(self, number: int) -> None:
        for process in self._running:
            os.kill(process, number)

    def wait(self) -> tuple[int, int] | None:
        """Returns the first rank that failed, with its exit code."""
        failure, deadline, is_stopping = None, float("inf"), False
        while self._running and (left := deadline - time.monotonic()) > 0:
            received = signal.sigtimedwait(_AWAITED, min(left, 3600))
            if received and received.si_signo != signal.SIGCHLD:
                is_stopping |= received.si_signo in _STOPS
                self._signal_ranks(received.si_signo)
            for rank, code in self._newly_ended():
                if code != 0 and failure is None:
                    failure = rank, code
                    seconds = SECONDS_AFTER_A_REQUEST if is_stopping else SECONDS_AFTER_A_FAILURE
                    deadline = time.monotonic() + seconds
                    if not is_stopping:
                        self._signal_ranks(signal.SIGTERM)
        return failure

    def end(self) -> None:
        for process in self.processes:
            os.kill(process, signal.SIGKILL)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process, signal.SIGKILL)
        for process in self.processes:
            os.waitpid(process, 0)


def run_ranks(count: int, become_rank: BecomeRank) -> NoReturn:
    """Exits as the first rank to fail has, or with 128 plus the signal that ended it."""
    _hold_signals()
    job = _Job()
    try:
        for variables in _variables_of_each(count):
            job.start(become_rank, variables)
        failure = job.wait()
    finally:
        job.end()
    os._exit(0 if failure is None else _report(failure[0], count, failure[1]))


def run_launched_rank(place: _launchers.Place, become_rank: BecomeRank) -> NoReturn:
    """MPICH's `mpirun` does not name a rank that has died, lets the others wait forever for one
    that has failed before starting MPI, and reports a success when it kills them for one that has
    exited without ending MPI. So there, this process stays to watch the rank."""
    variables = _variables_under_a_launcher(place)
    if place.size == 1 or not {"MPI_LOCALRANKID", "PMI_FD"} <= os.environ.keys():
        become_rank(variables)
    _hold_signals()  # `mpirun` sends them to the whole process group
    membership = os.memfd_create("membership", flags=0)
    variables[_launchers.MEMBERSHIP_VARIABLE] = str(membership)
    process = _fork(lambda: become_rank(variables))
    code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    if code == 0 and os.fstat(membership).st_size == 0:
        os._exit(0)
    status = _report(place.rank, place.size, code)
    with contextlib.suppress(OSError):  # it is closed if MPI has ended
        os.write(_launchers.number_in("PMI_FD"), f"cmd=abort exitcode={status}\n".encode())
    os._exit(status)
