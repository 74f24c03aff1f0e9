"""The programs in tests/programs and the idioms in tests/idioms print what they print on PyTorch.

The programs were written from PyTorch's API alone. They have no dropout, whose masks differ.
"""

import json
import re
from decimal import Decimal

import launcher
import transcribe

FRACTION = re.compile(r"(-?\d+\.\d*(?:e[-+]\d+)?)")
# PyTorch would find a GPU that Trivet does not use.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


def transcripts(*launch):
    run = launcher.python(*launch, transcribe.__file__, env=ENVIRONMENT, timeout=None)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def is_close(ours, theirs):
    """A rounding error may tip the last digit that is printed."""
    ours, theirs = Decimal(ours), Decimal(theirs)
    decimals = -min(ours.as_tuple().exponent, theirs.as_tuple().exponent)
    last_digit = Decimal(10) ** -decimals if decimals >= 3 else 0
    return abs(ours - theirs) <= last_digit + abs(theirs) / 10**4 + Decimal("1e-6")


def agree(ours, theirs):
    ours, theirs = (
        FRACTION.split(re.sub(r"\s|0x[0-9a-f]{6,}", "", text.replace("trivet", "torch")))
        for text in (ours, theirs)
    )
    return ours[::2] == theirs[::2] and all(map(is_close, ours[1::2], theirs[1::2]))


def test_comparison_tells_rounding_from_a_difference():
    assert agree("loss 0.1235, [ 1.0000e-08]", "loss 0.1234, [0.0000]")
    for wrong in ("loss 0.1237 at 3", "loss -0.1234 at 3", "loss 0.1234 at 4", "loss nan at 3"):
        assert not agree(wrong, "loss 0.1234 at 3")
    assert not agree("tensor(2.)", "tensor(3.)")


# One test for both modes, so that only one of pytest's workers starts PyTorch.
def test_output_equals_pytorchs_in_both_modes():
    expected = transcripts()
    assert all(expected[program.name] for program in transcribe.PROGRAMS)
    faults = [text for text in expected.values() if text.startswith(transcribe.FAILED)]
    for mode in ("eager", "graph"):
        actual = transcripts("-m", "trivet", "run", "--mode", mode)
        faults += [
            f"{name} in {mode} mode prints\n{actual[name]}\nand on PyTorch\n{text}"
            for name, text in expected.items()
            if not agree(actual[name], text)
        ]
    assert not faults, "\n\n".join(faults)
