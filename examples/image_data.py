"""Reads CIFAR-10 (binary or Python release) or Fashion-MNIST as 3x32x32 byte images."""

import argparse
import gzip
import pickle
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
CLASSES = 10
IMAGE_SHAPE = (3, 32, 32)
IMAGE_BYTES = 3 * 32 * 32


class DataError(Exception):
    pass


@dataclass
class Split:
    images: np.ndarray
    labels: np.ndarray

    def fingerprint(self) -> str:
        """The same wherever the files lie, and for both releases of CIFAR-10."""
        checksum = zlib.crc32(self.labels, zlib.crc32(self.images))
        return f"of {len(self.labels)} images with checksum {checksum:08x}"


def read_cifar_binary(path: Path) -> Split:
    """Each record is a label and an image."""
    data = np.fromfile(path, np.uint8)
    if data.size % (1 + IMAGE_BYTES):
        raise ValueError(f"its {data.size} bytes are not whole records of {1 + IMAGE_BYTES}")
    records = data.reshape(-1, 1 + IMAGE_BYTES)
    return Split(records[:, 1:].reshape(-1, *IMAGE_SHAPE), records[:, 0])


class ArrayUnpickler(pickle.Unpickler):
    """A batch holds one NumPy array and plain data, so nothing else is let in."""

    def find_class(self, module: str, name: str) -> object:
        of_numpy = name in ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if (module.startswith("numpy") and of_numpy) or (module, name) == ("_codecs", "encode"):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it holds a {module}.{name}")


def read_cifar_python(path: Path) -> Split:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy objects to how it pickled arrays in 2009
        batch = ArrayUnpickler(file, encoding="latin1").load()
    batch = {key.decode() if isinstance(key, bytes) else key: batch[key] for key in batch}
    images = np.asarray(batch["data"], np.uint8).reshape(-1, *IMAGE_SHAPE)
    return Split(images, np.asarray(batch["labels"]))


def read_fashion_mnist(path: Path) -> Split:
    def read_idx(path: Path, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)

    gray = read_idx(path, 16).reshape(-1, 1, 28, 28)
    padded = np.pad(gray, [(0, 0), (0, 0), (2, 2), (2, 2)])
    labels = read_idx(path.with_name(path.name.replace("images-idx3", "labels-idx1")), 8)
    return Split(padded.repeat(3, axis=1), labels)


# name, training files, test file, reader
LAYOUTS = [
    ("CIFAR-10", "data_batch_[1-5].bin", "test_batch.bin", read_cifar_binary),
    ("CIFAR-10", "data_batch_[1-5]", "test_batch", read_cifar_python),
    (
        "Fashion-MNIST",
        "train-images-idx3-ubyte.gz",
        "t10k-images-idx3-ubyte.gz",
        read_fashion_mnist,
    ),
]


def read_files(paths: list[Path], reader) -> Split:
    parts = []
    for path in paths:
        try:
            part = reader(path)
            if not 0 < len(part.images) == len(part.labels):
                raise ValueError(f"it has {len(part.images)} images and {len(part.labels)} labels")
            if not 0 <= part.labels.min() <= part.labels.max() < CLASSES:
                raise ValueError(f"its labels must be from 0 to {CLASSES - 1}")
        except Exception as error:
            raise DataError(f"cannot read {path}: {type(error).__name__}: {error}") from error
        parts.append(part)
    images = np.concatenate([part.images for part in parts])
    return Split(images, np.concatenate([part.labels for part in parts]).astype(np.int64))


def load(folder: Path) -> tuple[str, Split, Split]:
    """The name and the two splits of the data in `folder`, or in one unpacked there."""
    if not folder.is_dir():
        remedy = (
            "; install dataset-fashion-mnist, or pass --data" if folder == FASHION_MNIST else ""
        )
        raise DataError(f"{folder} is not a folder{remedy}")
    for place in [folder, *sorted(folder.glob("cifar-10-batches-*"))]:
        for name, training, test, reader in LAYOUTS:
            if paths := sorted(place.glob(training)):
                return name, read_files(paths, reader), read_files([place / test], reader)
    if archives := sorted(folder.glob("cifar-10-*.tar.gz")):
        raise DataError(f"unpack {archives[0]} first: tar -xzf {archives[0]} -C {folder}")
    raise DataError(
        f"no CIFAR-10 in {folder}: expected data_batch_1.bin and test_batch.bin (binary release), "
        "or data_batch_1 and test_batch (Python release)"
    )


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=FASHION_MNIST,
        metavar="DIR",
        help="a folder with CIFAR-10, binary or Python release (default: Debian's Fashion-MNIST)",
    )
