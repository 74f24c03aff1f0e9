import pytest
import torch
from graph.random_programs import check

PROGRAMS, GROUP = 300, 25


@pytest.fixture(autouse=True)
def one_pytorch_thread():
    """On tensors this small, PyTorch's threads do nothing but spin."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("first", range(0, PROGRAMS, GROUP))
def test_random_programs_agree(first):
    for seed in range(first, first + GROUP):
        check(seed)
