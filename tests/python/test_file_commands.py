"""`trivet inspect` and `trivet convert`, on files that PyTorch and safetensors write and read."""

import argparse
import os
import resource
import signal
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from launcher import command

import trivet
from trivet import cli
from trivet.serialization._checkpoints import read_checkpoint, write_checkpoint

SUFFIXES = [".ckpt", ".pt", ".safetensors"]


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    """Runs the command in this process and in `tmp_path`, and gives its lines without padding."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["trivet", *words])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        if exit.value.code:
            raise Failure(exit.value.code)
        return [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    return call


class Failure(Exception):
    pass


def weights():
    grid = torch.arange(-6, 6).reshape(3, 4)
    dtypes = "bool uint8 int8 int16 int32 float16 bfloat16 float32 float64 complex64"
    tied = torch.nn.Parameter(grid / 7)
    return {name: grid.to(getattr(torch, name)) for name in dtypes.split()} | {
        "large": grid + 2**60,
        "strided": (grid / 3).t()[1:],
        "scalar": torch.tensor(float("inf")),
        "empty": torch.ones(0, 3),
        "größe.weight": tied,
        "tied": tied,
    }


def training_state():
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.Adam(model.parameters())
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3}


def assert_same(got, want):
    torch.testing.assert_close(dict(got), dict(want), rtol=0, atol=0)


@pytest.mark.parametrize("first", SUFFIXES)
@pytest.mark.parametrize("second", SUFFIXES)
def test_conversions_keep_every_bit(call, first, second):
    torch.save(weights(), "start.pt")
    assert call("convert", "start.pt", f"a{first}") == []
    call("convert", f"a{first}", f"b{second}")
    call("convert", f"b{second}", "end.pt")
    assert_same(torch.load("end.pt"), weights())


def test_safetensors_are_exchanged_with_their_library(call):
    torch.save(weights(), "a.pt")
    call("convert", "a.pt", "a.safetensors")
    loaded = safetensors.torch.load_file("a.safetensors")
    assert_same(loaded, weights())
    safetensors.torch.save_file(loaded, "b.safetensors", {"format": "pt", "licence": "MIT"})
    assert "licence MIT" in call("inspect", "b.safetensors")
    note = "trivet: note: the metadata 'licence' is not in b.pth"
    assert call("convert", "b.safetensors", "b.pth") == [note]
    assert_same(torch.load("b.pth"), weights())


@pytest.mark.parametrize("suffix", [".ckpt", ".safetensors"])
def test_nested_values_get_dotted_names(call, suffix):
    nested = {"net": [{"w": torch.ones(2)}], "step": 2**40, "betas": (0.9, 0.1), "arch": "vgg"}
    torch.save(nested, "a.pt")
    call("convert", "a.pt", f"a{suffix}")
    call("convert", f"a{suffix}", "b.pt")
    got = torch.load("b.pt")
    assert got.pop("arch") == "vgg"
    betas = torch.tensor([0.9, 0.1], dtype=torch.float64)
    assert_same(got, {"net.0.w": torch.ones(2), "step": torch.tensor(2**40), "betas": betas})


def test_key_takes_a_part(call):
    state = training_state()
    torch.save(state, "run.pt")
    with pytest.raises(Failure, match=r"not 'optimizer.param_groups.0.foreach'.*--key.*'model'"):
        call("convert", "run.pt", "run.ckpt")
    with pytest.raises(Failure, match=r"no name starts with 'net\.'; the file has 'model', 'opt"):
        call("convert", "run.pt", "run.ckpt", "--key", "net")
    call("convert", "run.pt", "run.safetensors", "--key", "model")
    assert_same(safetensors.torch.load_file("run.safetensors"), state["model"])

    write_checkpoint("flat.ckpt", {"net.w": trivet.ones(2), "network.w": trivet.zeros(1)})
    call("convert", "--key=net", "flat.ckpt", "flat.pt")
    assert_same(torch.load("flat.pt"), {"w": torch.ones(2)})


def test_pytorch_to_pytorch_keeps_the_nesting(call):
    state = training_state()
    torch.save(state, "old.pt", _use_new_zipfile_serialization=False)
    assert "model.weight float32 [2, 3]" in call("inspect", "old.pt")
    call("convert", "old.pt", "new.pt")
    assert torch.load("new.pt", mmap=True)["optimizer"] == state["optimizer"]


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "target", "message"),
    [
        ({"a.b": 1, "a": {"b": 2}}, "out.ckpt", "two values would be named 'a.b'"),
        ({"seed": 2**64}, "out.ckpt", "and so not 'seed'"),
        ({"z": torch.ones(1, dtype=torch.complex128)}, "out.safetensors", "cannot hold 'z'"),
        ({"w": torch.ones(1, device="meta")}, "out.ckpt", "meta"),
        ({}, "out.ckpt", "at least one value"),
        (endless_list(), "out.ckpt", "contain themselves"),
        ({"args": argparse.Namespace()}, "out.pt", "in.pt: .*argparse.Namespace.*runs no code"),
        ({"w": 1}, "out.onnx", "the suffix of out.onnx must be one of .ckpt"),
    ],
)
def test_a_refusal_leaves_the_target_as_it_was(call, tmp_path, value, target, message):
    torch.save(value, "in.pt")
    (tmp_path / target).write_text("earlier")
    with pytest.raises(Failure, match=message):
        call("convert", "in.pt", target)
    assert (tmp_path / target).read_text() == "earlier"
    assert sorted(os.listdir()) == ["in.pt", target]


def test_the_source_is_never_replaced(call):
    torch.save(training_state(), "run.pt")
    os.symlink("run.pt", "link.pt")
    with pytest.raises(Failure, match="the same file"):
        call("convert", "run.pt", "link.pt", "--key", "model")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_target_as_it_was(tmp_path, suffix):
    torch.save({"w": torch.ones(10_000)}, tmp_path / "in.pt")
    target = tmp_path / f"out{suffix}"
    target.write_text("earlier")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    options = {"env": {"PYTHONDONTWRITEBYTECODE": "1"}, "preexec_fn": limit_files}
    run = command("convert", tmp_path / "in.pt", target, **options)
    assert (run.returncode, target.read_text()) == (1, "earlier")
    assert run.stderr.startswith("trivet: error: ")
    assert run.stderr.endswith(f"{target}: File too large\n")


def test_checksums_are_verified_and_kept(call, tmp_path):
    write_checkpoint("a.ckpt", {"w": trivet.full((4,), 65, dtype=trivet.uint8)}, checksum=True)
    call("convert", "a.ckpt", "b.safetensors")
    call("convert", "b.safetensors", "c.ckpt")
    assert read_checkpoint("c.ckpt").checksum_is_right
    for path in (tmp_path / "a.ckpt", tmp_path / "b.safetensors"):
        path.write_bytes(path.read_bytes().replace(b"AAAA", b"AAAB"))
        with pytest.raises(Failure, match="its checksum is wrong"):
            call("convert", path.name, "d.pt")
    with pytest.raises(Failure, match="its checksum is wrong"):
        call("inspect", "a.ckpt")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        (".ckpt", "a MindSpore checkpoint"),
        (".pt", "a PyTorch file"),
        (".safetensors", "a safetensors file"),
    ],
)
def test_inspect_lists_values_whatever_the_suffix(call, suffix, kind):
    values = {"w": torch.ones(30, 40), "b": torch.ones((), dtype=torch.bfloat16), "\x1b[2J": "x"}
    torch.save(values, "start.pt")
    call("convert", "start.pt", f"a{suffix}")
    os.rename(f"a{suffix}", "a.onnx")
    heading, *lines = call("inspect", "a.onnx")
    assert heading.startswith(f"a.onnx: {kind}, ")
    assert lines == [
        "",
        "values:",
        "w float32 [30, 40]",
        "b bfloat16 []",
        r"'\x1b[2J' str 'x'",
        "",
        "2 tensors, 1,201 elements, 4.80kB; 1 other value",
    ]
    with pytest.raises(Failure, match="has no graph"):
        call("inspect", "--graph", "a.onnx")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_cut_short_is_named(call, suffix):
    torch.save({"w": torch.ones(1000)}, "start.pt")
    call("convert", "start.pt", f"a{suffix}")
    os.truncate(f"a{suffix}", 2000)
    for words in (["inspect", f"a{suffix}"], ["convert", f"a{suffix}", "b.pt"]):
        with pytest.raises(Failure, match=f"a{suffix}: .*(cut short|incomplete)"):
            call(*words)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "bad.pt: No such file"),
        (lambda path: path.touch(), "it is empty"),
        (lambda path: path.mkdir(), "bad.pt: Is a directory"),
        (os.mkfifo, "is a pipe or a device"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec"), "git lfs pull"),
    ],
)
def test_what_is_no_file_of_weights_is_explained(call, tmp_path, make, message):
    make(tmp_path / "bad.pt")
    for words in (["inspect", "bad.pt"], ["convert", "bad.pt", "out.ckpt"]):
        with pytest.raises(Failure, match=message):
            call(*words)


def test_a_reader_that_leaves_early_gets_no_traceback(tmp_path):
    write_checkpoint(tmp_path / "a.ckpt", {"w": trivet.ones(1)})
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"capture_output": False, "stdout": writer, "stderr": subprocess.PIPE}
    run = command("inspect", tmp_path / "a.ckpt", **streams)
    os.close(writer)
    assert (run.returncode, run.stderr) == (-signal.SIGPIPE, "")


def save_mindir(net, example, path):
    trivet.jit.trace(net, example).save(path)


def save_onnx(net, example, path):
    trivet.onnx.export(net, (example,), path, input_names=["x"], dynamic_axes={"x": {0: "input_0"}})


@pytest.mark.parametrize(
    ("save", "kind"), [(save_mindir, "a MindIR model"), (save_onnx, "an ONNX model")]
)
def test_inspect_lists_a_model(call, save, kind):
    layers = trivet.nn.Conv2d(1, 2, 3), trivet.nn.ReLU(), trivet.nn.Tanh(), trivet.nn.ReLU()
    save(trivet.nn.Sequential(*layers).eval(), trivet.ones(2, 1, 5, 5), "net")
    lines = call("inspect", "net")
    assert lines[0].startswith(f"net: {kind}, ")
    assert "float32 [input_0, 1, " in lines[lines.index("inputs:") + 1]
    assert "float32 [?, 2, " in lines[lines.index("outputs:") + 1]
    assert lines[lines.index("weights:") + 1].startswith("0.weight float32 [2, 1, 3, 3] ")
    assert {"relu 2", "tanh 1"} < set(lines)
    assert lines[-1] == "2 tensors, 20 elements, 80 bytes"
    assert sum("relu(" in line for line in call("inspect", "--graph", "net")) == 2

    with pytest.raises(Failure, match=f"not a .ckpt, .pt or .safetensors file: it is {kind}"):
        call("convert", "net", "net.pt")
    os.truncate("net", os.path.getsize("net") // 2)
    with pytest.raises(Failure, match=r"net: .*cut short"):
        call("inspect", "net")
