"""Runs the workloads under PyTorch and under Trivet, turn about, and prints a Markdown table.

Each side's best round counts. The exit status is 1 if the two compute different values.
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
| Workload | PyTorch, ms | Trivet, ms | Speed-up | PyTorch peak, MB | Trivet peak, MB | Values |
|---|--:|--:|--:|--:|--:|---|"""
TIME_IMPORT = "import time; t = time.perf_counter(); import torch; print(time.perf_counter() - t)"


def last_line(command: list[str]):
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{run.stderr}")
    return json.loads(run.stdout.splitlines()[-1])


def turn_about(launchers: list[list[str]], arguments: list[str], rounds: int) -> list[tuple]:
    """Each launcher's results. Alternating spreads the machine's slow spells over both."""
    results = [[last_line(launcher + arguments) for launcher in launchers] for _ in range(rounds)]
    return list(zip(*results, strict=True))


def compare(name: str, launchers: list[list[str]], rounds: int, seconds: float) -> bool:
    arguments = [str(Path(__file__).with_name("run.py")), *name.split(":"), f"--seconds={seconds}"]
    peer, own = (
        min(results, key=lambda result: result["step_ms"])
        for results in turn_about(launchers, arguments, rounds)
    )
    pairs = zip(peer["values"], own["values"], strict=True)
    agree = all(math.isclose(a, b, rel_tol=1e-3) for a, b in pairs)
    values = "same" if agree else f"DIFFER: {peer['values']} and {own['values']}"
    print(
        f"| {name} | {peer['step_ms']:.4g} | {own['step_ms']:.4g} "
        f"| {peer['step_ms'] / own['step_ms']:.2f}x | {peer['peak_mb']} | {own['peak_mb']} "
        f"| {values} |",
        flush=True,
    )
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

    launchers = [[sys.executable], [args.trivet, "run"]]
    print(HEADER)
    agreements = [compare(name, launchers, args.rounds, args.seconds) for name in args.names]
    peer, own = map(min, turn_about(launchers, ["-c", TIME_IMPORT], args.rounds + 1))
    print(f"\nImport: PyTorch {peer:.2f} s, Trivet {own:.2f} s, a ratio of {own / peer:.2f}.")
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
