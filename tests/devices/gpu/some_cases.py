"""Checks each Nth op case against the CPU: `trivet run some_cases.py DEVICE N`.

The large forms are left out, since each would compile kernels of its own.
"""

import sys

import trivet
from trivet.selftest.cases import all_cases
from trivet.selftest.comparison import Mismatch, Target, check

target = Target(sys.argv[1], modes=("eager", "graph"))
failures = []
for case in all_cases()[:: int(sys.argv[2])]:
    try:
        check(case, trivet, target, skipping=["large"])
    except Mismatch as mismatch:
        failures.append(f"{case.place} {case.text}\n  {mismatch}")
sys.exit("\n".join(failures) or None)
