"""Stands in for `mpirun`, among ranks that something else has started.

It serves PMI, the protocol by which MPI's processes exchange their addresses, and tells all ranks
when one has failed. Rank 0 runs this file as a process, which therefore can outlive it.

A rank connects twice, and first sends a line of JSON on each connection. On its "pmi" connection
MPI then speaks. On its "lifeline" it gets {"hosts": N} when all have joined, then {"left": RANK}
or {"failure": TEXT}. Its own last line there is "left", or else what has gone wrong.
"""

import contextlib
import json
import os
import signal
import socket
import sys
import threading
from itertools import groupby
from typing import Any, NoReturn, TextIO


def keep_alive(connection: socket.socket) -> None:
    """A host that vanishes closes nothing. This ends its connections after half a minute."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {socket.TCP_KEEPIDLE: 10, socket.TCP_KEEPINTVL: 5, socket.TCP_KEEPCNT: 4}
    for option, value in (options | {socket.TCP_NODELAY: 1}).items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def send(connection: socket.socket, line: str) -> None:
    with contextlib.suppress(OSError):  # whoever reads from it notices
        connection.sendall(f"{line}\n".encode(errors="replace"))


def process_mapping(hosts: list[Any]) -> str:
    """Each rank's host, as PMI's blocks of (first host, hosts, ranks on each)."""
    numbers = {host: number for number, host in enumerate(dict.fromkeys(hosts))}
    blocks: list[list[int]] = []
    for host, run in groupby(hosts):
        number, ranks = numbers[host], len(list(run))
        if blocks and blocks[-1][0] + blocks[-1][1] == number and blocks[-1][2] == ranks:
            blocks[-1][1] += 1
        else:
            blocks.append([number, 1, ranks])
    return "(vector," + ",".join(f"({a},{b},{c})" for a, b, c in blocks) + ")"


class Coordinator:
    def __init__(self, listener: socket.socket, size: int) -> None:
        self._listener, self._size = listener, size
        self._name = os.urandom(8).hex()  # MPI names its shared memory after this
        self._lock = threading.RLock()
        self._connections: dict[str, dict[int, socket.socket]] = {"lifeline": {}, "pmi": {}}
        self._hosts: dict[int, tuple[str, str]] = {}
        self._values: dict[str, str] = {}
        self._barrier = threading.Barrier(size)
        self._have_joined = threading.Event()
        self._departures = threading.Semaphore(0)

    def run(self, seconds_to_join: float) -> None:
        threading.Thread(target=self._accept, daemon=True).start()
        if not self._have_joined.wait(seconds_to_join):
            missing = ", ".join(str(x) for x in range(1, self._size) if x not in self._hosts)
            self._fail(f"rank {missing} of {self._size} did not join in {seconds_to_join:g} s")
        for _ in range(self._size):
            self._departures.acquire()

    def _tell_all(self, **news: Any) -> None:
        for lifeline in self._connections["lifeline"].values():
            send(lifeline, json.dumps(news))

    def _fail(self, failure: str) -> NoReturn:
        with self._lock:
            self._tell_all(failure=failure)
            os._exit(1)

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("r", errors="replace") as lines:
            try:
                role, rank, size, host = json.loads(lines.readline(1024))
                peers, address = self._connections[role], connection.getpeername()[0]
                keep_alive(connection)
            except (OSError, ValueError, TypeError, KeyError):
                return  # not a rank
            with self._lock:
                if size != self._size or rank not in range(size) or rank in peers:
                    failure = f"rank 0 leads a job of {self._size}, which has no such place free"
                    send(connection, json.dumps({"failure": failure}))
                    return
                peers[rank], self._hosts[rank] = connection, (str(host), address)
                if all(len(each) == size for each in self._connections.values()):
                    self._begin()
            if role == "lifeline":
                self._watch(rank, lines)
            else:
                with contextlib.suppress(OSError):
                    for line in lines:
                        send(connection, self._answer(rank, line))

    def _begin(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        hosts = [self._hosts[rank] for rank in range(self._size)]
        self._values["PMI_process_mapping"] = process_mapping(hosts)
        self._have_joined.set()
        self._tell_all(hosts=len(set(hosts)))

    def _watch(self, rank: int, lines: TextIO) -> None:
        try:
            last_words = lines.readline().strip() or "died"
        except OSError:
            last_words = "died, or cannot be reached"
        if last_words != "left":
            self._fail(f"rank {rank} {last_words}")
        with self._lock:
            self._tell_all(left=rank)
        self._departures.release()

    def _answer(self, rank: int, line: str) -> str:
        """Version 1.1 of the wire protocol."""
        head, _, value = line.rstrip("\n").partition(" value=")
        request = dict(word.partition("=")[::2] for word in head.split())
        match request.get("cmd"):
            case "init":
                return "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"
            case "get_maxes":
                return "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"
            case "get_appnum":
                return "cmd=appnum rc=0 appnum=0"
            case "get_universe_size":
                return f"cmd=universe_size rc=0 size={self._size}"
            case "get_my_kvsname":
                return f"cmd=my_kvsname rc=0 kvsname={self._name}"
            case "put":
                self._values[request["key"]] = value
                return "cmd=put_result rc=0"
            case "get" if request["key"] in self._values:
                return f"cmd=get_result rc=0 value={self._values[request['key']]}"
            case "get":
                return "cmd=get_result rc=1 msg=key_not_found"
            case "barrier_in":
                self._barrier.wait()
                return "cmd=barrier_out rc=0"
            case "finalize":
                return "cmd=finalize_ack rc=0"
            case "abort":
                self._fail(f"rank {rank} was aborted by MPI")
            case command:
                self._fail(f"rank {rank} needs mpirun, for MPI's request {command!r}")


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)  # they are meant for the ranks, with which this ends
    descriptor, size, seconds = sys.argv[1:]
    Coordinator(socket.socket(fileno=int(descriptor)), int(size)).run(float(seconds))
