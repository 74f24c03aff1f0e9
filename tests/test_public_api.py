"""No release takes away what public_api.txt records."""

import importlib

import launcher
import pytest

TOOLS = launcher.ROOT / "tools"


@pytest.fixture
def signatures(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    return importlib.import_module("promises.signatures")


def test_all_that_is_recorded_is_there():
    run = launcher.command("run", TOOLS / "public_api.py")
    assert run.returncode == 0, run.stderr


def test_a_loss_is_named():
    program = """
import public_api, torch

torch.nn.Linear.forward = lambda self, x: x
recorded = {
    "$ trivet run": {"--mode": [], "--fast": []},
    "torch.nn": {"Linear.forward": ["input"], "Circular": [], "ReLU": [""]},
    "torch:Tensor": {"add": ["other"], "sub": ["other, *, beta="]},
}
print(*(loss.split(" took")[0] for loss in public_api.losses(recorded)), sep="\\n")
"""
    assert launcher.output_of("-c", program, cwd=TOOLS).splitlines() == [
        "trivet run: --fast is gone",
        "torch.nn:Linear.forward",
        "torch.nn:Circular is gone",
        "torch:Tensor.sub",
    ]


@pytest.mark.parametrize(
    ("old", "wider"),
    [
        ("a", "a, b="),
        ("a", "a="),
        ("a", "a, *, b="),
        ("a, /", "b"),
        ("a, *, b", "a, b"),
        ("a, b=", "a, *args, **kwargs"),
        ("*, a=", "**kwargs"),
    ],
)
def test_only_narrowing_is_a_loss(signatures, old, wider):
    assert signatures.takes_every_call(wider, old)
    assert not signatures.takes_every_call(old, wider)


@pytest.mark.parametrize(
    ("old", "new"), [("a, b", "b, a"), ("a", "b"), ("a", "a, b"), ("a=, b=", "a=, c=, b=")]
)
def test_a_moved_renamed_or_required_argument_is_a_loss(signatures, old, new):
    assert not signatures.takes_every_call(new, old)
