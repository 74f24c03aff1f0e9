import os
import signal

import pytest

import trivet

# Tests run side by side, and PyTorch's idle threads would spin on the cores that they need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# A shell makes its background jobs ignore Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--mode",
        choices=["eager", "graph"],
        default="eager",
        help="graph runs each test as one compiled function",
    )


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.config.getoption("mode") == "graph":
        pyfuncitem.obj = trivet.compile(pyfuncitem.obj)
    return (yield)
