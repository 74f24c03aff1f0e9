"""What `make test-cuda` runs: every check that needs a GPU, and then the benchmark.

It uses no network, and stops after ten minutes. With --rehearse it runs a small part of each stage
on the CPU, which shows that this script works.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import trivet
from trivet.selftest.cases import all_cases

ROOT = Path(__file__).parents[3]
SECONDS = 600
# The rest is the benchmark's, which needs the GPU to itself.
SECONDS_FOR_CHECKS = 270
# A check mostly waits for NVRTC, on one core. Each takes up to a gigabyte of the GPU.
MOST_CHECKS_AT_ONCE = 8
TRIVET = ["-m", "trivet"]
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
SMALL_BENCHMARK = ["--workload=resnet50-32", "--batch=2", "--seconds=0", "--warm-up=1"]
VERDICTS = {0: "passed", None: "FAILED: out of time"}

is_interrupted = threading.Event()


class Stage:
    """A Python process. What it prints is shown when it ends, unless it is quiet and has passed."""

    def __init__(self, name, *words, is_quiet=False, **variables):
        self.name, self.words, self.is_quiet, self.variables = name, words, is_quiet, variables

    def passes(self, deadline):
        start = time.monotonic()
        with tempfile.TemporaryFile("w+") as log:
            status = self._run(log, deadline)
            log.seek(0)
            printed = "" if status == 0 and self.is_quiet else log.read()
        verdict = VERDICTS.get(status, f"FAILED with status {status}")
        seconds = time.monotonic() - start
        print(f"== {self.name}: {verdict}, in {seconds:.0f} s\n{printed}", end="", flush=True)
        return status == 0

    def _run(self, log, deadline):
        """The exit status, or None if it has had to be stopped."""

        def has_time():
            return time.monotonic() < deadline and not is_interrupted.is_set()

        if not has_time():
            return None
        process = subprocess.Popen(
            [sys.executable, *self.words],
            cwd=ROOT,
            env=os.environ | self.variables,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        while has_time():
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(1)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return None


def all_pass(stages, deadline):
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_CHECKS_AT_ONCE)) as pool:
        try:
            return all(list(pool.map(lambda stage: stage.passes(deadline), stages)))
        except KeyboardInterrupt:
            is_interrupted.set()
            raise


def self_test_parts():
    """Texts for --only that cover every case. "loss.py" takes in "ctc_loss.py" too."""
    files = {case.place.partition(":")[0] for case in all_cases()}
    return sorted(x for x in files if not any(x.endswith(other) for other in files - {x}))


def checks(device, is_small):
    """The longest first."""
    some_cases = ["-k", "loss_scale"] * is_small
    some_placements = ["-k", "overflows or nothing[0]"] * is_small
    pytest = [*PYTEST, "--device", device]
    libraries = [*TRIVET, "run", "--device", device, "tests/devices/cuda/libraries.py"]
    self_test = [*TRIVET, "doctor", "--selftest", device, "--only"]
    return [
        # Their answers are exact float32.
        Stage("the cases", *pytest, "tests/test_cases.py", *some_cases, NVIDIA_TF32_OVERRIDE="0"),
        Stage(
            "ResNet-50 with random jit placement and loss scaling",
            *pytest,
            "tests/graph/test_random_placement.py",
            *some_placements,
        ),
        Stage("cuBLAS, cuDNN and CUDA graphs", *libraries, *["products"] * is_small),
        Stage(
            "cuDNN's batch norm",
            *libraries,
            *["replays"] if is_small else ["batch_norms", "replays"],
            TRIVET_CUDNN_BATCH_NORM="1",
        ),
        *(
            Stage(f"the self-test of {part}", *self_test, part, is_quiet=True)
            for part in self_test_parts()[: 2 if is_small else None]
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    is_small = parser.parse_args().rehearse
    device, start = "cpu" if is_small else "cuda:0", time.monotonic()
    if not is_small:
        try:
            trivet.cuda.init()
        except RuntimeError as error:
            sys.exit(f"Nothing was tested, for this needs a GPU:\n{error}")
        print(trivet.cuda.get_device_properties(), trivet._C.backend_versions("cuda"), flush=True)

    is_right = all_pass(checks(device, is_small), start + SECONDS_FOR_CHECKS)
    sizes = SMALL_BENCHMARK * is_small
    benchmark = Stage("the benchmark", "bench/gpu.py", "--device", device, *sizes)
    sys.exit(0 if all_pass([benchmark], start + SECONDS) and is_right else 1)


if __name__ == "__main__":
    main()
