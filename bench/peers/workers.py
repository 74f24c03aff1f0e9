"""Starts the contenders of a workload, each once, and has them take turns."""

import contextlib
import hashlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from peers.suite import OTHER_FRAMEWORKS, OWN, RUNTIMES, TUNED, Result

BENCH = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trivet/bench"
THREADS = len(os.sched_getaffinity(0))
# With these, glibc keeps what PyTorch frees, and a step takes no page faults.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


class WorkerError(Exception):
    pass


@dataclass(frozen=True)
class Command:
    words: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Launcher:
    trivet: str
    mindspore_python: str | None

    def command(self, contender: str, name: str) -> Command:
        workload, job, *_ = name.split(":")
        program = ["-m", "peers.serve_torch", name]
        if contender in OWN:
            flags = ["--compile=step"] if contender == "graph" else []
            return Command([self.trivet, "run", *program, *flags], {})
        if contender in RUNTIMES:
            words = ["-m", "peers.serve_onnx", contender, str(export_folder() / name)]
            return Command([sys.executable, *words], {})
        if contender == "mindspore":
            words = ["-m", "peers.serve_mindspore", workload, str(export_folder() / name)]
            return Command([str(self.mindspore_python), *words], {})
        if contender == "compile":
            variables = {
                "TORCHINDUCTOR_CACHE_DIR": str(CACHE / f"inductor-{THREADS}-threads"),
                "TORCHINDUCTOR_FREEZING": str(int(job == "infer")),
            }
            words = [*program, "--compile=model", "--channels-last"]
            return Command([sys.executable, *words], variables)
        flags = ["--channels-last"] if contender.endswith("channels-last") else []
        variables = TUNED_ALLOCATOR if contender in TUNED else {}
        return Command([sys.executable, *program, *flags], variables)


def export_folder() -> Path:
    """Named after all that the exported files depend on."""
    sources = [(BENCH / file).read_text() for file in ("models.py", "run.py", "peers/export.py")]
    versions = [metadata.version(package) for package in ("torch", "numpy")]
    return CACHE / f"exports-{hashlib.sha256(repr([sources, versions]).encode()).hexdigest()[:12]}"


def export_missing(contenders: dict[str, list[str]]) -> None:
    folder = export_folder()
    missing = [
        name
        for name, wanted in contenders.items()
        if set(wanted) & set(OTHER_FRAMEWORKS) and not (folder / name).exists()
    ]
    if missing:
        print(f"Exporting into {folder}: {' '.join(missing)}", flush=True)
        command = [sys.executable, "-W", "ignore", "-m", "peers.export", folder, *missing]
        subprocess.run(command, cwd=BENCH, check=True)


def megabytes(file: str, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path(file).read_text())[0]) // 1024


class Worker:
    """A contender's process. Between its turns it is stopped, so none of its threads spins.

    It has a process group of its own, which the kernel ends if it is left behind while stopped.
    """

    def __init__(self, command: Command, stack: contextlib.ExitStack) -> None:
        self.command = command
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self.process = subprocess.Popen(
            command.words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            cwd=BENCH,
            env=os.environ | {"OMP_NUM_THREADS": str(THREADS)} | command.variables,
            preexec_fn=os.setpgrp,
        )
        stack.callback(self.end)
        self.turns: list[float] = []
        self.warm_up = self.answer()

    def take_turn(self, seconds: float) -> None:
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # `answer` tells why
            os.write(self.process.stdin.fileno(), f"{seconds}\n".encode())
        self.turns.append(self.answer()["step_ms"])

    def result(self) -> Result:
        return Result(step_ms=min(self.turns), peak_mb=self.peak_mb, **self.warm_up)

    def answer(self) -> dict:
        for line in self.process.stdout:
            if line.startswith('{"'):
                self.signal(signal.SIGSTOP)
                self.peak_mb = megabytes(f"/proc/{self.process.pid}/status", "VmHWM")
                return json.loads(line)
        status = self.process.wait()
        self.errors.seek(0)
        ending = self.errors.read()[-2000:]
        raise WorkerError(f"{shlex.join(self.command.words)} ended with {status}:\n{ending}")

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def end(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.communicate()


def has_room_beside(workers: list[Worker]) -> bool:
    largest = max((worker.peak_mb for worker in workers), default=0)
    return megabytes("/proc/meminfo", "MemAvailable") > 2 * largest


def turn_about(commands: dict[str, Command], rounds: int, seconds: float) -> dict[str, Result]:
    """Taking turns spreads the machine's slow spells over all that fit in memory together."""
    waiting, results = list(commands), {}
    while waiting:
        with contextlib.ExitStack() as stack:
            workers: dict[str, Worker] = {}
            while waiting and has_room_beside(list(workers.values())):
                name = waiting.pop(0)
                workers[name] = Worker(commands[name], stack)
            for _ in range(rounds):
                for worker in workers.values():
                    worker.take_turn(seconds)
            results |= {name: worker.result() for name, worker in workers.items()}
    return results
