"""Times a step with the profiler and without, in one process: `trivet run bench/profiler.py`.

Each profiled step, with the profiler's start and stop, is divided by the mean of the plain steps on
either side of it, and the median of those ratios counts. The first row is the method's noise.
In the second the step is a named range, under a profiler whose schedule keeps it off.
"""

import argparse
import statistics
import time
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from run import make_step
from torch.profiler import profile, record_function, schedule

EVERYTHING = ("record_shapes", "profile_memory", "with_flops", "with_stack", "with_modules")


@contextmanager
def waiting_profile():
    with profile(schedule=schedule(wait=1, warmup=1, active=1)), record_function("step"):
        yield


SETTINGS = {
    "no profiler": nullcontext,
    "off": waiting_profile,
    "default": profile,
    "every option": partial(profile, **dict.fromkeys(EVERYTHING, True)),
}


def seconds_of(step, context) -> float:
    start = time.perf_counter()
    with context():
        step().item()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="resnet50-32:train", help="WORKLOAD:JOB")
    parser.add_argument("--mode", choices=["eager", "graph"], default="eager")
    parser.add_argument("--batch", type=int, help="in the place of the workload's own batch size")
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    step = make_step(*args.name.split(":"), batch=args.batch)
    if args.mode == "graph":
        step = torch.compile(step)
    seconds_of(step, profile)
    plain, ratios = [seconds_of(step, nullcontext)], {name: [] for name in SETTINGS}
    deadline = time.perf_counter() + args.seconds
    while time.perf_counter() < deadline:
        for name, context in SETTINGS.items():
            seconds = seconds_of(step, context)
            plain.append(seconds_of(step, nullcontext))
            ratios[name].append(seconds / statistics.mean(plain[-2:]))
    print(f"{args.name}, {args.mode} mode: {statistics.median(plain) * 1000:.1f} ms a plain step\n")
    print("| Setting | Steps | Time / plain time |\n|---|--:|--:|")
    for name, each in ratios.items():
        print(f"| {name} | {len(each)} | {statistics.median(each):.3f} |")


if __name__ == "__main__":
    main()
