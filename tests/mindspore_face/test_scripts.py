"""Each script gives the answers that real MindSpore gave; mindspore_answers.py says how."""

import pytest
from mindspore_answers import (
    REAL_PYTHON,
    real_answers,
    recorded_answers,
    script_names,
    trivet_answers,
)


def approximately(value, tolerance=1e-4):
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        is_half = bool(value) and str(value[0]).lower().startswith(("float16", "bfloat16"))
        return [approximately(item, 1e-2 if is_half else 1e-4) for item in value]
    if isinstance(value, float):
        return pytest.approx(value, rel=tolerance, abs=tolerance / 10, nan_ok=True)
    return value


def differences(answers, expected):
    return [
        f"{case}\n  got      {answers.get(case)}\n  expected {expected.get(case)}"
        for case in expected | answers
        if case not in expected
        or answers.get(case) != approximately(expected[case])
        or (isinstance(expected[case], dict) and "failed" in expected[case])
    ]


def check(answers, expected):
    if found := differences(answers, expected):
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.parametrize("name", script_names())
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_trivet_answers_as_mindspore_did(name, mode):
    check(trivet_answers(name, mode), recorded_answers(name))


@pytest.mark.skipif(not REAL_PYTHON, reason="needs real MindSpore: make test-mindspore")
@pytest.mark.parametrize("name", script_names())
def test_mindspore_still_answers_so(name):
    check(real_answers(name), recorded_answers(name))
