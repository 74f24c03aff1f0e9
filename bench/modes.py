"""Times graph mode against eager mode, step by step in one process: `trivet run bench/modes.py`.

The modes differ by less than a shared machine drifts between runs, so each graph step is divided
by the eager step just before it, and the median of those ratios counts.
"""

import argparse
import statistics
import time

import torch
from peers.suite import TARGETS
from run import make_step


def seconds_of(step) -> float:
    start = time.perf_counter()
    step().item()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TARGETS, help=f"such as {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=15, help="for each workload")
    args = parser.parse_args()
    print("| Workload | Pairs | Graph time / eager time |\n|---|--:|--:|")
    for name in args.names:
        eager = make_step(*name.split(":"))
        graph = torch.compile(eager)
        eager(), graph()
        ratios, deadline = [], time.perf_counter() + args.seconds
        while len(ratios) < 5 or time.perf_counter() < deadline:
            before = seconds_of(eager)
            ratios.append(seconds_of(graph) / before)
        print(f"| {name} | {len(ratios)} | {statistics.median(ratios):.2f} |", flush=True)


if __name__ == "__main__":
    main()
