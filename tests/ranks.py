"""Starts the ranks of a job in other ways than `trivet run --nproc`."""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import launcher
import pytest

MPIRUN = Path(sys.executable).with_name("mpirun")
# Or UCX would find that two namespaces share their memory.
OVER_THE_WIRE = {"UCX_TLS": "tcp,self"}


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
    """A network namespace, which lasts as long as its `cat`. MPI finds its interfaces in /sys."""

    def __init__(self, stack, name, outer=()):
        is_root = os.geteuid() == 0
        kinds = ["--net", "--mount", "--uts"]
        command = [*outer, "unshare", *kinds, *["--map-root-user"] * (not is_root and not outer)]
        script = f"mount -t sysfs sysfs /sys && echo {name} > /proc/sys/kernel/hostname"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen([*command, "sh", "-c", f"{script} && echo && cat"], **pipes)
        if not stack.enter_context(process).stdout.readline():
            pytest.skip(f"no network namespaces here: {process.stderr.read().decode().strip()}")
        self.number = str(process.pid)
        user = ["--user", "--preserve-credentials"] * (not is_root)
        self.prefix = ["nsenter", "--target", self.number, *kinds, "--wd=.", *user]

    def ip(self, words):
        path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        command = [*self.prefix, "ip", *words.split()]
        return subprocess.check_output(command, env=os.environ | path, text=True)

    def bytes_received(self):
        lines = Path(f"/proc/{self.number}/net/dev").read_text().splitlines()
        return next(int(line.split(":")[1].split()[0]) for line in lines if "wire:" in line)


@contextlib.contextmanager
def two_hosts():
    """10.0.0.1 and 10.0.0.2, which reach nothing but each other."""
    with contextlib.ExitStack() as stack:
        first = Host(stack, "first")
        second = Host(stack, "second", first.prefix)
        first.ip(f"link add wire type veth peer name wire netns {second.number}")
        for number, host in enumerate((first, second), 1):
            host.ip(f"address add 10.0.0.{number}/24 dev wire")
            host.ip("link set wire up")
            host.ip("link set lo up")
        # A link comes up a moment later, and UCX passes over one that is down.
        while not all("state UP" in host.ip("link show wire") for host in (first, second)):
            time.sleep(0.05)
        yield first, second


def under_mpirun(count, *program, **options):
    return launcher.command(
        "run", *program, prefix=[MPIRUN, "-iface", "lo", "-n", count], **options
    )


def mpirun_across(hosts, folder):
    """The words that start a rank on each host. A script in `folder` stands in for ssh."""
    (remote := folder / "remote").write_text(
        f"""#!/bin/sh\nshift\nexec {shlex.join(hosts[1].prefix)} sh -c "$*"\n"""
    )
    remote.chmod(0o755)
    places = ["-hosts", "10.0.0.1,10.0.0.2", "-iface", "wire", "-n", "2"]
    return [*hosts[0].prefix, MPIRUN, "-launcher", "rsh", "-launcher-exec", remote, *places]
