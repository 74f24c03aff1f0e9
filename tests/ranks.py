"""Starts the ranks of a job in other ways than `trivet run --nproc`."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import launcher
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def side_by_side(start, count, address="127.0.0.1"):
    """Calls `start(rank, variables)` for all ranks at once, and returns the results."""
    shared = {"MASTER_ADDR": address, "MASTER_PORT": str(free_port()), "WORLD_SIZE": str(count)}
    shared["OMP_NUM_THREADS"] = "1"
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda rank: start(rank, shared | {"RANK": str(rank)}), range(count)))


def survivors_in(folder):
    """The processes that work in this folder, once those that are dying have had some time."""

    def is_inside(process):
        with contextlib.suppress(OSError):
            return os.readlink(process / "cwd") == str(folder)

    for _ in range(200):
        if not (found := list(filter(is_inside, Path("/proc").glob("[0-9]*")))):
            break
        time.sleep(0.05)
    return found


class Host:
    """A network namespace, which lasts as long as its `cat`."""

    def __init__(self, stack, outer=()):
        command = [
            *outer,
            "unshare",
            "--net",
            *["--map-root-user"] * (os.geteuid() != 0 and not outer),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(
            subprocess.Popen([*command, "sh", "-c", "echo; cat"], **pipes)
        )
        if not process.stdout.readline():
            pytest.skip("this user may not make network namespaces")
        self.number = str(process.pid)
        user = ["--user", "--preserve-credentials"] * (os.geteuid() != 0)
        self.prefix = ["nsenter", "--target", self.number, "--net", *user]

    def ip(self, words):
        path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        subprocess.run([*self.prefix, "ip", *words.split()], check=True, env=os.environ | path)

    def bytes_received(self):
        lines = Path(f"/proc/{self.number}/net/dev").read_text().splitlines()
        return next(int(line.split(":")[1].split()[0]) for line in lines if "wire:" in line)


@contextlib.contextmanager
def two_hosts():
    """10.0.0.1 and 10.0.0.2, which reach nothing but each other."""
    with contextlib.ExitStack() as stack:
        first = Host(stack)
        second = Host(stack, first.prefix)
        first.ip(f"link add wire type veth peer name wire netns {second.number}")
        for number, host in enumerate((first, second), 1):
            host.ip(f"address add 10.0.0.{number}/24 dev wire")
            host.ip("link set wire up")
            host.ip("link set lo up")
        yield first, second


def under_mpirun(count, *program, **options):
    mpirun = [Path(sys.executable).with_name("mpirun"), "-iface", "lo", "-n", count]
    return launcher.command("run", *program, prefix=mpirun, **options)
