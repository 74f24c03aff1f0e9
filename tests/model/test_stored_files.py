"""Files that earlier releases wrote still load.

Each release adds its own, with `python tests/model/test_stored_files.py`. They are never rewritten.
"""

from pathlib import Path

import numpy as np
import pytest

import trivet
from trivet.compat import mindspore as ms

STORED = Path(__file__).with_name("stored")
WEIGHTS = {"weight": np.float32([[1, -2, 3], [0.5, 0, -1]]), "bias": np.float32([0.25, 1])}


class Net(trivet.nn.Linear):
    def forward(self, x):
        y = super().forward(x).relu()
        return {"y": y, "total": y.sum()}


def write(folder):
    folder.mkdir()
    net = Net(3, 2)
    net.load_state_dict({name: trivet.tensor(value) for name, value in WEIGHTS.items()})
    trivet.save({**net.state_dict(), "note": "试"}, folder / "weights.pt")
    for suffix in ("ckpt", "safetensors"):
        path = str(folder / f"weights.{suffix}")
        ms.save_checkpoint(net, path, append_dict={"note": "试"}, crc_check=True, format=suffix)
    example = trivet.ones(4, 3)
    trivet.jit.trace(net, example).save(folder / "net.mindir")
    trivet.onnx.export(net, (example,), folder / "net.onnx", dynamic_shapes=({0: "batch"},))


def stored(pattern):
    paths = sorted(STORED.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def test_this_release_has_left_its_files():
    assert (STORED / trivet.version.trivet).is_dir()


def test_no_file_tells_the_folder_of_its_program(tmp_path):
    write(tmp_path / "new")
    folder = str(STORED.parent).encode()
    assert [path.name for path in tmp_path.glob("new/*") if folder in path.read_bytes()] == []


@stored("weights.*")
def test_weights(path):
    if path.suffix == ".pt":
        values = trivet.load(path)
    else:
        values = ms.load_checkpoint(str(path), crc_check=True, format=path.suffix[1:])
    assert values.pop("note") == "试"
    assert {name: value.tolist() for name, value in values.items()} == {
        name: value.tolist() for name, value in WEIGHTS.items()
    }


@stored("net.*")
def test_models(path):
    result = trivet.jit.load(path)(trivet.tensor([[1.0, 1.0, 2.0]]))
    assert (result["y"].tolist(), result["total"].item()) == ([[5.25, 0.0]], 5.25)


if __name__ == "__main__":
    write(STORED / trivet.version.trivet)
