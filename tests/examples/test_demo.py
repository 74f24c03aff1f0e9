"""The demo, on tiny made-up files in each format that it reads."""

import gzip
import pickle
import re

import numpy as np
import pytest
from launcher import ROOT, command, output_of

DEMO = ROOT / "examples/train_resnet50_torch.py"
IMAGES = np.random.default_rng(0).integers(0, 256, (4, 3, 32, 32), np.uint8)
LABELS = [3, 0, 9, 1]


@pytest.fixture
def image_data(monkeypatch):
    monkeypatch.syspath_prepend(DEMO.parent)
    return __import__("image_data")


def write_binary(folder, labels=LABELS):
    records = b"".join(bytes([y]) + x.tobytes() for x, y in zip(IMAGES, labels, strict=True))
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (folder / name).write_bytes(records)


def write_python(folder):
    batch = pickle.dumps({b"data": IMAGES.reshape(4, -1), b"labels": LABELS}, 2)
    for name in ("data_batch_1", "data_batch_2", "test_batch"):
        (folder / name).write_bytes(batch)


@pytest.mark.parametrize("write", [write_binary, write_python])
@pytest.mark.parametrize("inner", ["", "cifar-10-batches-py"])
def test_cifar(image_data, tmp_path, write, inner):
    (tmp_path / inner).mkdir(exist_ok=True)
    write(tmp_path / inner)
    name, training, test = image_data.load(tmp_path)
    assert (name, training.labels.tolist()) == ("CIFAR-10", LABELS * 2)
    np.testing.assert_array_equal(test.images, IMAGES)


def test_fashion_mnist(image_data, tmp_path):
    gray = IMAGES[:, 0, :28, :28]
    for split in ("train", "t10k"):
        images, labels = bytes(16) + gray.tobytes(), bytes(8) + bytes(LABELS)
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    name, _, test = image_data.load(tmp_path)
    assert (name, test.labels.tolist()) == ("Fashion-MNIST", LABELS)
    np.testing.assert_array_equal(test.images[:, 2, 2:-2, 2:-2], gray)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "test_batch.bin").unlink(), "test_batch.bin"),
        (lambda folder: (folder / "data_batch_2.bin").write_bytes(bytes(9)), "whole records"),
        (lambda folder: write_binary(folder, [0, 1, 2, 10]), "labels must be from 0 to 9"),
    ],
)
def test_damaged_data(image_data, tmp_path, spoil, cause):
    write_binary(tmp_path)
    spoil(tmp_path)
    with pytest.raises(image_data.DataError, match=cause):
        image_data.load(tmp_path)


def test_wrong_folder(tmp_path):
    run = command("run", DEMO, "--data", tmp_path)
    assert run.returncode == 2
    assert f"no CIFAR-10 in {tmp_path}" in run.stderr


def test_training_reports_its_accuracy(tmp_path):
    write_binary(tmp_path)
    printed = output_of(DEMO, "--data", tmp_path, "--seconds", "0.01")
    assert re.search(r"Accuracy: [\d.]+% on 4 test images", printed)
