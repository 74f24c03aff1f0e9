import pytest

import trivet


@pytest.fixture(params=["eager", "graph"])
def mode(request):
    """As `trivet run --mode` takes it."""
    return request.param


@pytest.fixture
def in_mode(mode):
    """A decorator that runs a function in that mode."""
    return trivet.compile if mode == "graph" else trivet.compiler.disable
