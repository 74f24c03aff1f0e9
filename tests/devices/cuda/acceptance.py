"""What `make test-cuda` runs: every check that needs a GPU, and then the benchmark.

It uses no network, and stops after ten minutes. With --rehearse it runs a small part of each stage
on the CPU, which shows that this script works.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trivet

ROOT = Path(__file__).parents[3]
SECONDS = 600
TRIVET = ["-m", "trivet"]
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]


class Stage:
    """A Python process that starts at once. What it prints is shown when it ends."""

    def __init__(self, name, *words, **variables):
        self.name, self.start = name, time.monotonic()
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, *words],
            cwd=ROOT,
            env=os.environ | variables,
            stdout=self.log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def passes(self, deadline):
        try:
            status = self.process.wait(max(deadline - time.monotonic(), 0))
            verdict = "passed" if status == 0 else f"FAILED with status {status}"
        except subprocess.TimeoutExpired:
            self.stop()
            verdict = "FAILED: out of time"
        self.log.seek(0)
        seconds = time.monotonic() - self.start
        print(f"== {self.name}: {verdict}, by {seconds:.0f} s\n{self.log.read()}", flush=True)
        return verdict == "passed"


def all_pass(stages, deadline):
    try:
        return all([stage.passes(deadline) for stage in stages])  # noqa: C419
    finally:
        for stage in stages:
            stage.stop()


def start_checks(device, is_small):
    only = ["--only", "scan.py"] * is_small
    some_cases = ["-k", "loss_scale"] * is_small
    some_placements = ["-k", "overflows or nothing[0]"] * is_small
    parts = ["products"] * is_small
    pytest = [*PYTEST, "--device", device]
    libraries = ["run", "--device", device, "tests/devices/cuda/libraries.py", *parts]
    return [
        Stage("the self-test", *TRIVET, "doctor", "--selftest", device, *only),
        Stage("cuBLAS, cuDNN and CUDA graphs", *TRIVET, *libraries),
        # Their answers are exact float32.
        Stage("the cases", *pytest, "tests/test_cases.py", *some_cases, NVIDIA_TF32_OVERRIDE="0"),
        Stage(
            "ResNet-50 with random jit placement and loss scaling",
            *pytest,
            "tests/graph/test_random_placement.py",
            *some_placements,
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    is_small = parser.parse_args().rehearse
    device, deadline = "cpu" if is_small else "cuda:0", time.monotonic() + SECONDS
    if not is_small:
        try:
            trivet.cuda.init()
        except RuntimeError as error:
            sys.exit(f"Nothing was tested, for this needs a GPU:\n{error}")
        print(trivet.cuda.get_device_properties(), trivet._C.backend_versions("cuda"), flush=True)

    is_right = all_pass(start_checks(device, is_small), deadline)
    sizes = [
        "--workload",
        "resnet50-32",
        "--batch",
        "2",
        "--seconds",
        "0",
        "--warm-up",
        "1",
    ] * is_small
    benchmark = Stage("the benchmark", "bench/gpu.py", "--device", device, *sizes)
    sys.exit(0 if all_pass([benchmark], deadline) and is_right else 1)


if __name__ == "__main__":
    main()
