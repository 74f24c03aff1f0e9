import pytest

import trivet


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
