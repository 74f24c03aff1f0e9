"""Measures what graph mode itself costs: the time to plan, and memory when no shape repeats.

Prints Markdown tables; planning is in processor time. `--torch` adds the time that `torch.compile`
takes for its first step.
"""

import argparse
import importlib.util
import os
import sys
import time
from pathlib import Path
from unittest import mock

import trivet

REPEATS = 3


def load_models(lib):
    spec = importlib.util.spec_from_file_location("models", Path(__file__).with_name("models.py"))
    models = importlib.util.module_from_spec(spec)
    aliases = {"torch": lib, "torch.nn": lib.nn, "torch.nn.functional": lib.nn.functional}
    with mock.patch.dict(sys.modules, aliases):
        spec.loader.exec_module(models)
    return models


def training_step(lib, model):
    optimizer = lib.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step(inputs, labels):
        optimizer.zero_grad()
        lib.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


def cold_planning(function, *arguments):
    """The least time that planning takes from an empty cache, and a report on the run."""
    times = []
    for _ in range(REPEATS):
        trivet.compiler.reset()
        report = trivet.explain(function)(*arguments)
        assert not any(flush.was_cached for flush in report.flushes)
        times.append(sum(flush.planning_seconds for flush in report.flushes))
    return min(times), report


def resnet_batch(lib):
    """Planning does not depend on the sizes, so they are small."""
    return lib.randn(2, 3, 64, 64), lib.tensor([0, 1])


def plan_resnet(with_torch):
    step = training_step(trivet, load_models(trivet).resnet50())
    seconds, report = cold_planning(step, *resnet_batch(trivet))
    warm = trivet.explain(step)(*resnet_batch(trivet))
    print("| ResNet-50 training step | |\n|---|---|")
    print(f"| Calls, recorded and after fusion | {report.recorded_calls}, {report.planned_calls} |")
    print(f"| Planning | {seconds * 1e3:.1f} ms |")
    finding = sum(flush.planning_seconds for flush in warm.flushes)
    print(f"| Finding the cached plans | {finding * 1e3:.2f} ms |")
    if with_torch:
        import torch

        step = training_step(torch, torch.compile(load_models(torch).resnet50()))
        start = time.perf_counter()
        step(*resnet_batch(torch))
        print(f"| The first step under `torch.compile` | {time.perf_counter() - start:.0f} s |")


def mixed_calls(count):
    """Products, maps and reductions. Each round reads another row, so no plan is used twice."""
    rounds = count // 5
    x, rows = trivet.ones(8, 8), trivet.ones(rounds, 8)
    for row in rows:
        x = (x @ x + row).tanh()
        x = x - x.mean(1, keepdim=True)
    return x


def plan_long_programs():
    print("\n| Calls | Planning | For each call |\n|---|---|---|")
    for count in (100, 1_000, 10_000, 100_000):
        seconds, report = cold_planning(mixed_calls, count)
        calls = report.recorded_calls
        print(f"| {calls:,} | {seconds * 1e3:.1f} ms | {seconds / calls * 1e6:.2f} µs |")


def resident_megabytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def never_repeat_a_shape(steps):
    """Sizes come in a scrambled order, so that the work does not grow along the run."""
    model = load_models(trivet).mlp()
    step = trivet.compile(training_step(trivet, model))
    print("| Steps, each with a new batch size | Resident memory |\n|---|---|")
    for done, size in enumerate((trivet.randperm(steps) + 1).tolist(), 1):
        step(trivet.randn(size, 10), trivet.randint(2, (size,)))
        if done % (steps // 5) == 0:
            print(f"| {done:,} | {resident_megabytes():.1f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", action="store_true", help="also time torch.compile (minutes)")
    parser.add_argument("--steps", type=int, default=5000, help="steps with a new shape each")
    options = parser.parse_args()
    trivet.manual_seed(0)
    never_repeat_a_shape(options.steps)  # first, while no freed memory can hide a leak
    plan_long_programs()
    print()
    plan_resnet(options.torch)


if __name__ == "__main__":
    main()
