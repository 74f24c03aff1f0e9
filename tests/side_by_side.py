"""Runs the programs of tests/libraries on both frameworks, and compares what they record."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import launcher
import numpy as np

PROGRAMS = Path(__file__).parent / "libraries" / "programs"
# Where a library calls `compile`, PyTorch would spend minutes in the C++ compiler.
SETTINGS = {"OMP_NUM_THREADS": "1", "TORCHDYNAMO_DISABLE": "1"}


def read(path):
    """Each case's values by their paths, or else its traceback."""
    outcomes = {}
    with open(path, "rb") as file:
        while file.peek(1):
            name, outcomes[name] = pickle.load(file)
    return outcomes


def record(command, output, programs, pattern):
    environment = os.environ | SETTINGS | {"PYTHONPATH": launcher.PACKAGE_PARENT}
    arguments = [*command, PROGRAMS / "record.py", output, programs, pattern]
    run = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return read(output)


def run_both(folder, programs, pattern="", python=sys.executable):
    """Trivet's outcomes, and PyTorch's. `python` is the interpreter that runs Trivet."""
    ours = record([python, "-m", "trivet", "run"], folder / "trivet", programs, pattern)
    theirs = record([sys.executable], folder / "torch", programs, pattern)
    assert theirs, f"no case of {programs} matches {pattern}"
    return ours, theirs


def value_difference(ours, theirs, relative, absolute):
    if not isinstance(theirs, np.ndarray) or not isinstance(ours, np.ndarray):
        return (
            None if type(ours) is type(theirs) and ours == theirs else f"{ours!r}, not {theirs!r}"
        )
    if ours.shape != theirs.shape:
        return f"the shape {ours.shape}, not {theirs.shape}"
    largest = np.abs(theirs[np.isfinite(theirs)].astype(complex)).max(initial=0)
    if theirs.dtype.kind in "fc":
        limit = absolute + relative * largest
    else:  # a pixel on the verge of rounding may go either way
        limit = int(theirs.dtype == np.uint8)
    ours, theirs = ours.astype(complex), theirs.astype(complex)
    if np.allclose(ours, theirs, 0, limit, equal_nan=True):
        return None
    return f"off by {np.abs(ours - theirs).max():.3g}, with values up to {largest:.3g}"


def differences(ours, theirs, relative=1e-4, absolute=1e-7):
    """What is wrong with each case. `relative` refers to the largest magnitude in a tensor."""
    found = {}
    for name, expected in theirs.items():
        actual = ours[name]
        if isinstance(expected, str) or isinstance(actual, str):
            found[name] = f"PyTorch fails: {expected}" if isinstance(expected, str) else actual
        elif actual.keys() != expected.keys():
            found[name] = f"only one has {sorted(actual.keys() ^ expected.keys())}"
        elif faults := [
            f"{path}: {fault}"
            for path in expected
            if (fault := value_difference(actual[path], expected[path], relative, absolute))
        ]:
            found[name] = "\n".join(faults)
    return found


def assert_agreement(ours, theirs, **tolerances):
    found = differences(ours, theirs, **tolerances)
    assert not found, "\n\n".join(f"{name}\n{fault}" for name, fault in found.items())
