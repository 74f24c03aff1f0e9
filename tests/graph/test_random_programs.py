import pytest
from graph.random_programs import check

PROGRAMS, GROUP = 300, 25


@pytest.mark.parametrize("first", range(0, PROGRAMS, GROUP))
def test_random_programs_agree(first):
    for seed in range(first, first + GROUP):
        check(seed)
