"""The op case list against PyTorch. `-k matmul.py` picks a family."""

import pytest
from oracle import check

from trivet.selftest.cases import all_cases


@pytest.mark.parametrize("case", all_cases())
def test_op(case):
    check(case)
