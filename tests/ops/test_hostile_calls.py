"""No argument makes a public op crash, hang or raise an unexpected class."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", sorted(ROOT.glob("src/ops/*.cpp")), ids=lambda path: path.stem)
def test_family_survives(source):
    command = [sys.executable, ROOT / "tests/hostile_calls.py", source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.stdout, result.returncode) == ("", 0), result.stderr
