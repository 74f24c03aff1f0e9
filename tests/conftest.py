import os
import signal

import pytest

import trivet
from trivet.selftest.notation import Case

# Tests run side by side, and PyTorch's idle threads would spin on the cores that they need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# ONNX Runtime, an oracle, would otherwise report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Containers often set this. The programs under test should buffer their output as a user's do.
os.environ.pop("PYTHONUNBUFFERED", None)
# A shell makes its background jobs ignore Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--mode",
        choices=["eager", "graph"],
        default="eager",
        help="graph runs each test as one compiled function",
    )
    parser.addoption(
        "--exit-runs", type=int, default=2, help="how often to repeat each test of the NPU's exit"
    )
    parser.addoption(
        "--device",
        default="cpu",
        help="where the op cases run: a device, or limited:NAME for a profile of limited_device.py",
    )
    parser.addoption(
        "--float16-products",
        action="store_true",
        help="give float32 the tolerance of float16, for a chip that multiplies in that",
    )
    parser.addoption(
        "--saturating",
        action="store_true",
        help="run, but do not compare, the forms of a case whose results hold an infinity or a NaN",
    )


def pytest_sessionstart(session):
    device = session.config.getoption("device")
    if device == "cpu":
        return
    import limited_device
    import oracle

    kind, _, profile = device.partition(":")
    if kind == "limited":
        limited_device.configure(**limited_device.PROFILES[profile])
        device = limited_device.DEVICE
    oracle.target.device = device
    oracle.target.is_float16 = session.config.getoption("float16_products")
    oracle.target.saturates = session.config.getoption("saturating")


def pytest_make_parametrize_id(val):
    return str(val) if isinstance(val, Case) else None


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.config.getoption("mode") == "graph":
        pyfuncitem.obj = trivet.compile(pyfuncitem.obj)
    return (yield)
