import pytest
import torch

import trivet


@pytest.fixture(params=[trivet, torch], ids=["trivet", "torch"])
def t(request):
    """Each framework in turn, so that PyTorch vouches for what a test expects."""
    request.param.manual_seed(0)
    return request.param


@pytest.fixture
def nn(t):
    return t.nn
