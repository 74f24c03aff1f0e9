"""Warnings, and the exit."""

import subprocess
import sys
import textwrap
import warnings

import pytest

import trivet


def run(*parts):
    program = "import trivet\n" + "".join(map(textwrap.dedent, parts))
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_warning_goes_to_the_users_line_and_can_be_an_error():
    with pytest.warns(UserWarning, match="to copy a tensor") as caught:
        trivet.tensor(trivet.ones(1))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.simplefilter("error")
        trivet.tensor(trivet.ones(1))


def test_the_exit_is_clean_with_python_objects_still_held():
    program = """
        import numpy
        trivet.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x).__enter__()
        x = trivet.from_numpy(numpy.ones(3)).requires_grad_()
        x.register_hook(print)
        x.loss, numpy.kept = (x * x).sum(), trivet.from_dlpack(trivet.ones(2).numpy())
        print("done")
    """
    assert run(program) == "done"
