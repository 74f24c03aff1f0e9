"""Times common ops under PyTorch and Trivet in one process, and prints a Markdown table.

The two take turns, and each one's best call counts. The exit status is 1 if an op takes Trivet more
than 1.2 times as long, or if the two compute different values.
"""

import argparse
import math
import re
import sys
import time

import numpy as np
import torch
from op_cases import CASES, Case

import trivet

LIMIT = 1.2
# An op that looks too slow gets more turns, as one slow spell of the machine can cover two.
TURNS, MOST_TURNS = 2, 6
# Each library's threads spin for some milliseconds after a call, and would take the other's cores.
SETTLING_SECONDS = 0.012


def make_inputs(lib, case: Case, arrays):
    for spec, array in zip(case.inputs, arrays, strict=True):
        tensor = lib.from_numpy(array).to(getattr(lib, spec.dtype), copy=True)
        if spec.channels_last:
            tensor = tensor.contiguous(memory_format=lib.channels_last)
        yield tensor.requires_grad_(case.backward and tensor.is_floating_point())


def first(result):
    return result[0] if isinstance(result, tuple) else result


def make_work(lib, case: Case, arrays):
    inputs = list(make_inputs(lib, case, arrays))
    if not case.backward:
        return lambda: case.function(lib, *inputs)
    output = first(case.function(lib, *inputs))
    leaves = [x for x in inputs if x.requires_grad]
    noise = np.random.default_rng(1).standard_normal(output.shape, dtype=np.float32)
    seed = lib.empty_like(output).copy_(lib.from_numpy(np.asarray(noise)))
    return lambda: lib.autograd.grad(output, leaves, seed, retain_graph=True)


def agree(case: Case, peer, own) -> bool:
    expected, actual = (first(work()).float().numpy() for work in (peer, own))
    tolerance = 2e-2 if "float16" in case.inputs[0].dtype else 1e-3
    if expected.shape != actual.shape:
        return False
    return case.is_random or np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def best_time(work, seconds: float) -> float:
    time.sleep(SETTLING_SECONDS)
    best, calls, deadline = math.inf, 0, time.perf_counter() + seconds
    while calls < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best


def compare(case: Case, seconds: float) -> str | None:
    """Prints the op's row, and returns what is wrong with it."""
    rng = np.random.default_rng(0)
    arrays = [spec.draw(rng) for spec in case.inputs]
    peer, own = (make_work(lib, case, arrays) for lib in (torch, trivet))
    theirs = ours = math.inf
    for turn in range(MOST_TURNS):
        if turn >= TURNS and ours <= LIMIT * theirs:
            break
        theirs, ours = min(theirs, best_time(peer, seconds)), min(ours, best_time(own, seconds))
    print(f"| {case} | {1e6 * theirs:.0f} | {1e6 * ours:.0f} | {ours / theirs:.2f} |", flush=True)
    if not agree(case, peer, own):
        return f"{case}: the values DIFFER"
    return f"{case}: {ours / theirs:.2f} times as long" if ours > LIMIT * theirs else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions that choose rows by name")
    parser.add_argument("--seconds", type=float, default=0.02, help="for each turn")
    parser.add_argument("--threads", type=int, help="for both libraries")
    args = parser.parse_args()
    cases = [case for case in CASES if re.search("|".join(args.patterns), str(case))]
    if not cases:
        parser.error(f"no op matches {' or '.join(args.patterns)}")
    if args.threads is not None:
        torch.set_num_threads(args.threads)
        trivet.set_num_threads(args.threads)

    print("| Op | PyTorch, µs | Trivet, µs | Trivet / PyTorch |\n|---|--:|--:|--:|")
    faults = [fault for case in cases if (fault := compare(case, args.seconds))]
    print(f"\n{len(cases) - len(faults)} of {len(cases)} ops are within {LIMIT} times PyTorch.")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
