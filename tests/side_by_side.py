"""Runs a program of tests/libraries/programs on both frameworks, and compares what it records."""

import pickle
from pathlib import Path

import launcher
import numpy as np

PROGRAMS = Path(__file__).parent / "libraries" / "programs"


def read(path):
    """Each case's values by their paths, or else its traceback."""
    outcomes = {}
    with open(path, "rb") as file:
        while file.peek(1):
            name, outcomes[name] = pickle.load(file)
    return outcomes


def run_both(program, folder, *patterns):
    """Trivet's outcomes, and PyTorch's."""
    path, options = PROGRAMS / program, {"timeout": None, "env": {"OMP_NUM_THREADS": "1"}}
    launcher.output_of(path, folder / "trivet", *patterns, **options)
    run = launcher.python(path, folder / "torch", *patterns, **options)
    assert run.returncode == 0, run.stderr
    return read(folder / "trivet"), read(folder / "torch")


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
