"""Times `trivet check` against `trivet run`: `python bench/check.py mlp -- --simulate Ascend910A`.

Both run the same five training steps of a workload, with the options that follow `--`. The whole
command counts, with its start and its report, and so does the median of the last three steps.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

STEPS = 5  # the fewest that run.py makes
PROGRAM = str(Path(__file__).with_name("run.py"))


def seconds_of(words: list[str]) -> tuple[float, float]:
    """Of the whole command, and of a step."""
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-m", "trivet", *words], capture_output=True, text=True)
    whole = time.perf_counter() - start
    if run.returncode != 0:
        sys.exit(f"trivet {' '.join(words)} failed:\n{run.stdout}{run.stderr}")
    return whole, json.loads(run.stdout.splitlines()[0])["step_ms"] / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help="WORKLOAD or WORKLOAD:BATCH, such as resnet50-224:2")
    parser.add_argument("options", nargs="*", help="of `trivet run`")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    workload, _, batch = args.workload.partition(":")
    device = "npu" if "--simulate" in args.options else "cpu"
    program = [PROGRAM, workload, "train", "--seconds=0", "--device=cuda"]
    program += [f"--batch={batch}"] if batch else []
    words = [f"--device={device}", *args.options, *program]
    rounds = [
        (*seconds_of(["run", *words]), *seconds_of(["check", f"--steps={STEPS}", *words]))
        for _ in range(args.rounds)
    ]
    whole, step, checked_whole, checked_step = map(statistics.median, zip(*rounds, strict=True))
    print("| Workload | Options | Command, s | Checked | Step, ms | Checked |")
    print("|---|---|--:|--:|--:|--:|")
    print(
        f"| {args.workload} | {' '.join(args.options)} | {whole:.2f} "
        f"| {checked_whole / whole:.1f}x | {step * 1000:.1f} | {checked_step / step:.1f}x |"
    )


if __name__ == "__main__":
    main()
