"""Whole programs, each about a kind of fault that users have met in other frameworks.

A case prints one line of JSON, and NAME.expected.json holds the line that PyTorch prints.
"""

import json

import pytest
from launcher import ROOT, output_of

ANSWERS = sorted((ROOT / "tests/cases").glob("*.expected.json"))


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return [approximately(item) for item in value]
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-3, abs=1e-4, nan_ok=True)
    return value


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda path: path.name.split(".")[0])
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_case_prints_what_pytorch_prints(answer, mode, pytestconfig):
    device = pytestconfig.getoption("device")
    program = answer.with_name(answer.name.replace(".expected.json", ".py"))
    printed = output_of("--device", device, "--mode", mode, program, env={"CASE_DEVICE": device})
    assert json.loads(printed.splitlines()[-1]) == approximately(json.loads(answer.read_text()))
