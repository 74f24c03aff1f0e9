"""Times the workloads under Trivet and its peers, and writes the results into a page.

Each workload replaces its own row as soon as it is done, so a run may be partial or interrupted.
The exit status is 1 if a contender fails or computes other values; a missed target is only listed.
"""

import argparse
import contextlib
import math
import os
import shutil
import sys
import textwrap
import time
from pathlib import Path

from peers import machine, suite, workers
from peers.report import Report
from peers.suite import Row
from peers.workers import Launcher, WorkerError

TOLERANCE = 1e-3
TIME_IMPORT = "import time; t = time.perf_counter(); import torch; print(time.perf_counter() - t)"
OPTIONAL_PEERS = ["tuned", "compile", *suite.OTHER_FRAMEWORKS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"a workload, or any of {', '.join(suite.NAMES)}")
    add("--trivet", default="trivet", help="the path of the `trivet` command")
    add(
        "--mindspore",
        default=os.environ.get("MINDSPORE_PYTHON"),
        help="a Python that has MindSpore (default: $MINDSPORE_PYTHON)",
    )
    add("--rounds", type=int, default=3, help="turns for each contender")
    add("--seconds", type=float, default=0.6, help="of a turn, which is at least one step")
    add("--page", type=Path, default=workers.BENCH.parent / "docs/performance.md")
    add("--skip", action="append", default=[], choices=OPTIONAL_PEERS, help="leaves a peer out")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--print", action="store_true", help="leaves the page as it is")
    action("--prepare", action="store_true", help="only exports and compiles, into the cache")
    action("--redraw", action="store_true", help="only writes the page from the stored results")
    args = parser.parse_args()

    def rows_named(word: str) -> list[str]:
        rows = [name for name in suite.NAMES if word in (name, name.split(":")[0])]
        return rows or parser.error(f"{word} is none of {', '.join(suite.NAMES)}")

    def program(path: str) -> str:
        return os.path.abspath(shutil.which(path) or parser.error(f"{path} is not a program"))

    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {args.rounds}")
    args.is_whole = not args.names
    args.names = [name for word in args.names for name in rows_named(word)] or suite.NAMES
    args.launcher = Launcher(program(args.trivet), args.mindspore and program(args.mindspore))
    if not args.mindspore:
        args.skip.append("mindspore")
    return args


def compile_ahead(launcher: Launcher, contenders: dict[str, list[str]]) -> None:
    for name in (name for name, wanted in contenders.items() if "compile" in wanted):
        print(f"Compiling {name}", flush=True)
        with contextlib.ExitStack() as stack:
            workers.Worker(launcher.command("compile", name), stack)


def time_imports(launcher: Launcher) -> dict[str, float]:
    pythons = {"torch": [sys.executable], "trivet": [launcher.trivet, "run"]}
    return {
        name: round(min(float(machine.output_of(*python, "-c", TIME_IMPORT)) for _ in range(2)), 3)
        for name, python in pythons.items()
    }


def disagreements(row: Row) -> list[str]:
    expected = row.results["torch"].values
    return [
        f"{name} computes {result.values}, and PyTorch {expected}"
        for name, result in row.results.items()
        if not all(
            math.isclose(value, wanted, rel_tol=TOLERANCE)
            for value, wanted in zip(result.values, expected, strict=True)
        )
    ]


def measure(name: str, contenders: list[str], setup: str, args: argparse.Namespace) -> Row:
    start = time.perf_counter()
    commands = {contender: args.launcher.command(contender, name) for contender in contenders}
    row = Row(name, setup, workers.turn_about(commands, args.rounds, args.seconds))
    print(f"{name}, in {time.perf_counter() - start:.0f} s")
    for contender, result in row.results.items():
        print(
            f"  {contender:20} {result.step_ms:10.4f} ms "
            f"{row.speed_up(contender, suite.TORCH_EAGER):6.2f}x {result.peak_mb:6} MB"
            f"   first step {result.first_step_s:.2f} s",
            flush=True,
        )
    if differences := disagreements(row):
        raise WorkerError("\n".join(differences))
    return row


def measure_all(contenders: dict[str, list[str]], report: Report, args: argparse.Namespace) -> bool:
    turns = f"Each contender has {args.rounds} turns of {args.seconds:g} s, or of one step."
    setup = textwrap.fill(f"{machine.describe(args.launcher)} {turns}", 100)
    print(setup, flush=True)
    left, misses = list(contenders), []
    with contextlib.suppress(KeyboardInterrupt):
        if args.is_whole:
            report.import_seconds = time_imports(args.launcher)
        for name, wanted in contenders.items():
            try:
                report.rows[name] = measure(name, wanted, setup, args)
            except WorkerError as error:
                print(f"{name} FAILED, and keeps its old row: {error}", file=sys.stderr)
                continue
            if not args.print:
                report.write()
            misses += suite.misses(report.rows[name])
            left.remove(name)
    print("\n".join(["", *misses]) if misses else "\nNo row that ran misses a target.")
    if left:
        print(f"Still to run: {' '.join(left)}", file=sys.stderr)
    return not left


def main() -> None:
    args = parse_arguments()
    try:
        report = Report(args.page)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read the page or its results: {error}")
    if args.redraw:
        return report.write()
    contenders = {
        name: [each for each in suite.contenders_of(name) if not each.startswith(tuple(args.skip))]
        for name in args.names
    }
    workers.export_missing(contenders)
    if args.prepare:
        return compile_ahead(args.launcher, contenders)
    sys.exit(not measure_all(contenders, report, args))


if __name__ == "__main__":
    main()
