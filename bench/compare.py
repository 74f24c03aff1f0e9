"""Runs the workloads under eager PyTorch and in both of Trivet's modes, and prints a table.

The three take turns, and each one's best round counts. The exit status is 1 if they compute
different values.
"""

import argparse
import json
import math
import shlex
import subprocess
import sys
from pathlib import Path

WORKLOADS = ["resnet50-224", "resnet50-32", "decoder", "landmarks", "mlp"]
NAMES = [f"{workload}:{job}" for workload in WORKLOADS for job in ("train", "infer")]
HEADER = """\
| Workload | PyTorch, ms | Eager, ms | Graph, ms | Speed-up, eager / graph | Peak MB of each |
|---|--:|--:|--:|--:|--:|"""
TIME_IMPORT = "import time; t = time.perf_counter(); import torch; print(time.perf_counter() - t)"


def last_line(command: list[str]):
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{run.stderr}")
    return json.loads(run.stdout.splitlines()[-1])


def turn_about(commands: list[list[str]], rounds: int) -> list[tuple]:
    """Each command's results. Alternating spreads the machine's slow spells over all of them."""
    results = [[last_line(command) for command in commands] for _ in range(rounds)]
    return list(zip(*results, strict=True))


def compare(name: str, trivet: list[str], rounds: int, seconds: float) -> bool:
    workload = [str(Path(__file__).with_name("run.py")), *name.split(":"), f"--seconds={seconds}"]
    commands = [
        [sys.executable, *workload],
        trivet + workload,
        [*trivet, *workload, "--mode=graph"],
    ]
    runs = [
        min(results, key=lambda result: result["step_ms"])
        for results in turn_about(commands, rounds)
    ]
    peer, *own = runs
    times = " | ".join(f"{run['step_ms']:.4g}" for run in runs)
    speed_ups = " / ".join(f"{peer['step_ms'] / run['step_ms']:.2f}x" for run in own)
    peaks = " / ".join(str(run["peak_mb"]) for run in runs)
    print(f"| {name} | {times} | {speed_ups} | {peaks} |", flush=True)
    agree = all(
        math.isclose(expected, value, rel_tol=1e-3)
        for run in own
        for expected, value in zip(peer["values"], run["values"], strict=True)
    )
    if not agree:
        print(f"{name}: the values DIFFER: {[run['values'] for run in runs]}", file=sys.stderr)
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--trivet", default="trivet", help="the path of the `trivet` command")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=3, help="of timed steps in each run")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"unknown workload {unknown.pop()}; choose from {', '.join(NAMES)}")

    trivet = [args.trivet, "run"]
    print(HEADER)
    agreements = [compare(name, trivet, args.rounds, args.seconds) for name in args.names]
    imports = [[*launcher, "-c", TIME_IMPORT] for launcher in ([sys.executable], trivet)]
    peer, own = map(min, turn_about(imports, args.rounds + 1))
    print(f"\nImport: PyTorch {peer:.2f} s, Trivet {own:.2f} s, a ratio of {own / peer:.2f}.")
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
