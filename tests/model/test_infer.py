"""The native program `trivet-infer`."""

import shutil
import subprocess

import numpy as np
import pytest
from launcher import ROOT

import trivet
from trivet import jit, nn

PROGRAM = shutil.which("trivet-infer", path=ROOT / "build/bin") or "trivet-infer"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def net():
    layer = nn.Linear(3, 2).requires_grad_(False)
    jit.trace(layer, trivet.ones(2, 3)).save("net.mindir")
    return layer


def infer(*words):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("convert", [np.float32, np.float64, np.asfortranarray])
def test_it_predicts_what_python_does(net, convert):
    x = trivet.randn(5, 3)
    np.save("x.npy", convert(x.numpy()))
    run = infer("net.mindir", "x.npy", "-o", "y.npy", "--threads", "1")
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
    np.testing.assert_allclose(np.load("y.npy"), net(x).numpy(), atol=1e-6, strict=True)


def test_several_inputs_and_outputs():
    def program(counts, mask):
        return counts * mask, counts.sum(), ~mask

    counts, mask = np.arange(3, dtype=np.int32), np.array([True, False, True])
    jit.trace(program, (trivet.tensor(counts), trivet.tensor(mask))).save("net.mindir")
    np.save("counts.npy", counts)
    np.save("mask.npy", mask)
    run = infer("net.mindir", "counts.npy", "mask.npy", "-o", "a.npy", "--output", "b.npy")
    assert run.stderr == "trivet-infer: the output 'output_2' has no -o, and is not saved\n"
    np.testing.assert_array_equal(np.load("a.npy"), counts * mask, strict=True)
    np.testing.assert_array_equal(np.load("b.npy"), np.array(3), strict=True)


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("", 2, "the model is missing"),
        ("net.mindir x.npy", 2, "-o is missing"),
        ("net.mindir x.npy -o", 2, "-o needs a value"),
        ("net.mindir x.npy -o y.npy --fast", 2, "no option '--fast'"),
        ("net.mindir x.npy -o y.npy --threads 0", 2, "a positive number, got '0'"),
        ("net.mindir x.npy --output=y.npy --threads=0", 2, "a positive number, got '0'"),
        ("net.mindir x.npy -o ./net.mindir", 2, "would overwrite net.mindir"),
        ("net.mindir x.npy --output=x.npy", 2, "-o x.npy would overwrite x.npy"),
        ("net.mindir x.npy -o y.npy -o ./y.npy", 2, "would overwrite y.npy"),
        ("lost.mindir x.npy -o y.npy", 1, "lost.mindir: No such file"),
        ("x.npy x.npy -o y.npy", 1, "x.npy"),
        ("net.mindir -o y.npy", 1, "takes 1 input (input: float32[?, 3]), got 0"),
        ("net.mindir wide.npy -o y.npy", 1, "must be float32[?, 3], got float32[2, 4]"),
        ("net.mindir net.mindir -o y.npy", 1, "expected an array that numpy.save wrote"),
        ("net.mindir text.npy -o y.npy", 1, "text.npy: the elements must be"),
        ("net.mindir no_header.npy -o y.npy", 1, "the header is cut short"),
        ("net.mindir no_end.npy -o y.npy", 1, "no_end.npy: "),
        ("net.mindir x.npy -o y.npy -o z.npy", 1, "-o is given 2 times"),
        ("net.mindir x.npy -o lost/y.npy", 1, "No such file"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(net, tmp_path, words, code, message):
    np.save("x.npy", np.ones((2, 3), np.float32))
    np.save("wide.npy", np.ones((2, 4), np.float32))
    np.save("text.npy", np.array(["a"]))
    whole = (tmp_path / "x.npy").read_bytes()
    (tmp_path / "no_header.npy").write_bytes(whole[:30])
    (tmp_path / "no_end.npy").write_bytes(whole[:-1])
    run = infer(*words.split())
    assert run.returncode == code
    assert message in run.stderr
    assert not (tmp_path / "y.npy").exists()


def test_help_and_version():
    assert infer("--help").stdout.startswith("usage: trivet-infer MODEL INPUT.npy...")
    assert infer("--version").stdout == f"trivet-infer {trivet._C.version}\n"
