"""Sends the op cases to `cuda`: `op_cases.py generate`, or `op_cases.py check [FAMILY...]`."""

import contextlib
import sys
import warnings

import trivet
from trivet.selftest.cases import all_cases
from trivet.selftest.comparison import Mismatch, Target, check
from trivet.selftest.forms import forms_of


def generate():
    """For the kernels alone. On an idle stand-in, a case that needs its values may stop early."""
    warnings.simplefilter("ignore")
    for case in all_cases():
        for form in forms_of(case):
            with contextlib.suppress(Exception):
                Target("cuda").run(form, "eager", is_lowered=False)


def compare(families):
    """The self-test without its large form, for which the stand-in is too slow."""
    trivet.backends.cudnn.allow_tf32 = False
    cases = [x for x in all_cases() if not families or x.place.partition(".")[0] in families]
    failures = 0
    for case in cases:
        try:
            check(case, trivet, Target("cuda", ("eager", "graph")), skipping=["large"])
        except Mismatch as mismatch:
            failures += 1
            print(case.place, mismatch, flush=True)
    print(len(cases) - failures, "of", len(cases), "passed")
    sys.exit(failures > 0)


generate() if sys.argv[1] == "generate" else compare(sys.argv[2:])
