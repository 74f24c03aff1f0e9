"""How ranks find each other without `mpirun`: through a coordinator beside rank 0."""

import contextlib
import ipaddress
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import _launchers
from . import _coordinator
from ._errors import DistNetworkError

# Whatever has started the ranks should see the one that failed end first.
SECONDS_BEFORE_FOLLOWING_A_FAILURE = 2.0

Address = tuple[str, int]


def _address_of(init_method: str) -> Address:
    if init_method.startswith("env://"):
        address = os.environ.get("MASTER_ADDR"), _launchers.number_in("MASTER_PORT")
        remedy = "set MASTER_ADDR and MASTER_PORT, or start them with `trivet run --nproc`"
    else:
        url = urlsplit(init_method)
        address = url.hostname, url.port or 0
        remedy = f"write tcp://HOST:PORT, not {init_method}"
    if not address[0] or not 0 < address[1] < 65536:
        raise ValueError(f"the ranks need an address at which to meet: {remedy}")
    return address[0], address[1]


def _listen(host: str, port: int) -> socket.socket:
    """Anywhere, if `host` is a name: Debian resolves a machine's own name to its loopback."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    interface = "127.0.0.1" if host == "localhost" else ""
    with contextlib.suppress(ValueError):
        interface = str(ipaddress.ip_address(host))
    try:
        return socket.create_server((interface, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise DistNetworkError(f"rank 0 cannot listen at {host}:{port}: {reason}") from None


def _read_address(path: Path) -> Address:
    host, _, port = path.read_text().rpartition(" ")
    return host, int(port)


class Rendezvous:
    """Returns when all ranks have joined."""

    def __init__(self, init_method: str, rank: int, size: int, seconds: float) -> None:
        self._rank, self._size, self._seconds = rank, size, seconds
        self._has_left = False
        path = (
            Path(init_method.removeprefix("file://")) if init_method.startswith("file://") else None
        )
        try:
            if rank == 0:
                self._lead(path, init_method)
            elif path:
                self._follow(lambda: _read_address(path), init_method)
            else:
                address = _address_of(init_method)
                self._follow(lambda: address, "{}:{}".format(*address))
            news = self._next_news()
        finally:
            if path and rank == 0:
                path.unlink(missing_ok=True)
        if "hosts" not in news:
            failure = news.get("failure", "rank 0 has ended, or another program has its port")
            raise DistNetworkError(f"rank {rank} of {size} cannot join: {failure}")
        self.is_on_one_host = news["hosts"] == 1
        self._lifeline.settimeout(None)
        self.pmi.settimeout(None)
        os.register_at_fork(after_in_child=self._disown)

    def _lead(self, path: Path | None, init_method: str) -> None:
        host, port = (
            (os.getenv("MASTER_ADDR") or "127.0.0.1", 0) if path else _address_of(init_method)
        )
        with _listen(host, port) as listener:
            address = host, listener.getsockname()[1]
            self._connect(address)  # first, so that the coordinator cannot miss this rank's death
            words = map(str, (listener.fileno(), self._size, self._seconds))
            self._coordinator = subprocess.Popen(
                [sys.executable, "-I", "-S", _coordinator.__file__, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
            )
        if path:
            path.write_text("{} {}".format(*address))

    def _follow(self, find_address: Callable[[], Address], where: str) -> None:
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                return self._connect(find_address())
            except (OSError, ValueError) as error:  # rank 0 may be later than this one
                if time.monotonic() > deadline:
                    raise DistNetworkError(
                        f"rank {self._rank} has not found rank 0 at {where} in "
                        f"{self._seconds:g} s: {error}"
                    ) from None
                time.sleep(0.05)

    def _connect(self, address: Address) -> None:
        def connect_as(role: str) -> socket.socket:
            # The coordinator gives up first, since it knows who is missing.
            connection = socket.create_connection(address, self._seconds + 5)
            _coordinator.keep_alive(connection)
            greeting = [role, self._rank, self._size, socket.gethostname()]
            _coordinator.send(connection, json.dumps(greeting))
            return connection

        self._lifeline, self.pmi = connect_as("lifeline"), connect_as("pmi")

    def _next_news(self) -> dict[str, Any]:
        line = b""
        with contextlib.suppress(OSError, ValueError):
            while (letter := self._lifeline.recv(1)) not in (b"\n", b""):
                line += letter
            if isinstance(news := json.loads(line), dict):
                return news
        return {}

    def _disown(self) -> None:
        """A data loader's worker must not keep a dead rank's connections open."""
        self._lifeline.close()
        self.pmi.close()

    def watch(self, note_departure: Callable[[int], None]) -> None:
        """From now on, this process ends if another rank fails."""

        def listen() -> None:
            has_leader_left = False  # its host, with the coordinator, may then be shut down
            while "left" in (news := self._next_news()):
                note_departure(news["left"])
                has_leader_left |= news["left"] == 0
            failure = news.get("failure")
            time.sleep(SECONDS_BEFORE_FOLLOWING_A_FAILURE)
            if self._has_left or (failure is None and has_leader_left):
                return
            try:
                cause = failure or "rank 0 died, or cannot be reached"
                os.write(2, f"trivet: rank {self._rank} ends, because {cause}\n".encode())
                sys.stdout.flush()
            finally:
                os._exit(1)

        threading.Thread(target=listen, name="lifeline", daemon=True).start()

    def leave(self, failure: str | None) -> None:
        self._has_left = True
        _coordinator.send(self._lifeline, failure or "left")
