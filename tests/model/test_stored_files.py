"""Files that earlier releases wrote still open whole. `make promises` adds this one's."""

import json
import lzma
import pickle
import subprocess

import launcher
import numpy as np
import pytest
from model.stored_samples import STORED

import trivet
from model import stored_samples as samples
from trivet.compat import mindspore as ms

# Saves what the example has restored, before it goes on.
SAVING_AGAIN = """
import os, sys
sys.path.insert(0, os.path.dirname(sys.argv.pop(1)))
import train_resnet50 as example

def train(training, checkpoint, *rest):
    training.save(checkpoint.with_name("again.ckpt"))
    sys.exit()

example.train = train
example.main()
"""


def stored(*patterns):
    paths = sorted(path for pattern in patterns for path in STORED.glob(f"*/{pattern}"))
    assert paths, patterns
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def near(numbers):
    return pytest.approx(numbers, rel=1e-4, abs=1e-5)


def named_values(path):
    if path.suffix == ".pt":
        return trivet.load(path)
    values = ms.load_checkpoint(str(path), crc_check=True, format=path.suffix[1:])
    return {k: x if isinstance(x, str) else x.as_subclass(trivet.Tensor) for k, x in values.items()}


def test_this_release_has_left_its_files():
    assert (STORED / trivet.version.trivet).is_dir()


def test_no_file_tells_the_folder_of_its_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.write_weights()
    samples.write_models()
    files = [path for path in [*tmp_path.rglob("*"), *STORED.rglob("*")] if path.is_file()]
    assert [path for path in files if bytes(launcher.ROOT) in path.read_bytes()] == []


@stored("weights.*")
def test_weights(path):
    values = named_values(path)
    assert values.pop("note") == "试"
    assert {name: value.tolist() for name, value in values.items()} == {
        name: value.tolist() for name, value in samples.WEIGHTS.items()
    }


@stored("dtypes.*")
def test_dtypes(path):
    found = {name: (x.dtype, x.tolist()) for name, x in named_values(path).items()}
    assert found == {name: (getattr(trivet, name), [0, 1]) for name in samples.DTYPES.split()}


@stored("net.*", "pair.mindir", "pair.onnx")
def test_models(path):
    result = trivet.jit.load(path)(trivet.tensor([[1.0, 1.0, 2.0]]))
    assert (result["y"].tolist(), result["total"].item()) == ([[5.25, 0.0]], 5.25)


@stored("net.mindir")
def test_extra_files(path):
    trivet.jit.load(path, _extra_files=(files := {"labels": ""}))
    assert files == {"labels": b"\xff"}


@stored("layers.*")
def test_layers(path):
    scores = trivet.jit.load(path)(samples.wave(2, 1, 4, 4))
    assert scores.detach().numpy() == near(np.load(path.with_name("scores.npy")))


@stored("scores.npy")
def test_arrays(path, tmp_path):
    result = tmp_path / "y.npy"
    subprocess.run([samples.INFER, path.with_name("net.onnx"), path, "-o", result], check=True)
    weight, bias = samples.WEIGHTS.values()
    assert np.load(result) == near(np.maximum(np.load(path) @ weight.T + bias, 0))


@stored("training.pt")
def test_training_goes_on_as_it_would_have(path):
    saved = trivet.load(path)
    generator = trivet.Generator().set_state(saved["generator"])
    for name, states in saved["jobs"].items():
        job = samples.new_job(name)
        for key, state in states.items():
            job[key].load_state_dict(state)
        assert samples.train(job, generator) == near(saved["outcomes"][name]), name


@stored("objects.*")
def test_whole_objects(path):
    is_pickle = path.suffix == ".pickle"
    objects = (
        pickle.loads(path.read_bytes()) if is_pickle else trivet.load(path, weights_only=False)
    )
    assert samples.use(objects) == near(objects["outcome"])


@stored("cells")
def test_cells_go_on_as_they_would_have(path):
    steps = samples.new_cells()
    for file in path.iterdir():
        saved, step = ms.load_checkpoint(str(file)), steps[file.stem]
        assert ms.load_param_into_net(step, saved, strict_load=True) == ([], ["losses"])
        assert samples.train_cell(step).tolist() == near(saved["losses"].tolist()), file.stem


@stored("resnet50.ckpt.xz")
def test_the_example_resumes(path, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/resnet50.ckpt").write_bytes(lzma.decompress(path.read_bytes()))
    assert "after step 3 of 3" in samples.run_example(tmp_path, "-c", SAVING_AGAIN)
    old, new = (named_values(tmp_path / f"runs/{name}.ckpt") for name in ("resnet50", "again"))
    assert json.loads(old.pop("identity")).items() <= json.loads(new["identity"]).items()
    assert [name for name, value in old.items() if not value.equal(new[name])] == []


@stored("doctor.json")
def test_a_report_is_compared(path):
    run = launcher.command("doctor", "--json", "--against", path)
    saved = {tuple(x["fact"]): x.get("saved") for x in json.loads(run.stdout)["differences"]}
    assert saved["software", "trivet_folder"] == "/opt/trivet"
