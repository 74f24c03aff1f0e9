"""The datasets that read a folder."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy

from .. import _checks
from ._sources import Columnwise, GeneratorDataset
from .vision import Decode

_CIFAR_IMAGE = (3, 32, 32)
_IDX_OF_BYTES = b"\0\0\x08"


def _folder(dataset_dir: str | os.PathLike[str]) -> Path:
    if not Path(dataset_dir).is_dir():
        raise ValueError(f"the folder {str(dataset_dir)!r} does not exist")
    return Path(dataset_dir)


class _ReleasedDataset(GeneratorDataset):
    """Reads the files of a well-known release. Without `usage`, it reads training and test data."""

    _COLUMNS: tuple[str, ...] = ("image", "label")
    _PREFIXES: tuple[str, str]  # of the training files and of the test files
    _PATTERNS: tuple[str, ...]  # the first that matches a file counts

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        folder = _folder(dataset_dir)
        usage = _checks.one_of(usage or "all", "usage", ("train", "test", "all"))
        prefixes = self._PREFIXES if usage == "all" else [self._PREFIXES[usage == "test"]]
        paths = sorted(path for prefix in prefixes for path in self._files(folder, prefix))
        if not paths:
            wanted = " or ".join(prefix + self._PATTERNS[0] for prefix in prefixes)
            raise RuntimeError(f"{type(self).__name__}: {folder} has no file {wanted}")
        images, *labels = map(numpy.concatenate, zip(*map(self._read, paths), strict=True))
        source = Columnwise(images, *(column.astype(numpy.uint32) for column in labels))
        sampling = num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        super().__init__(source, self._COLUMNS, None, None, *sampling)

    def _files(self, folder: Path, prefix: str) -> list[Path]:
        return next(filter(None, (list(folder.glob(prefix + p)) for p in self._PATTERNS)), [])

    def _read(self, path: Path) -> Sequence[Any]:
        """The images as NHWC, and then each column of labels."""
        raise NotImplementedError


class Cifar10Dataset(_ReleasedDataset):
    """Reads the binary release."""

    _PREFIXES, _PATTERNS = ("data_batch", "test_batch"), ("*.bin",)

    def _read(self, path: Path) -> Sequence[Any]:
        labels = len(self._COLUMNS) - 1
        size, record = path.stat().st_size, labels + math.prod(_CIFAR_IMAGE)
        if size == 0 or size % record:
            raise RuntimeError(f"{path} must hold records of {record} bytes, but has {size} bytes")
        records = numpy.memmap(path, numpy.uint8, "r").reshape(-1, record)
        images = records[:, labels:].reshape(-1, *_CIFAR_IMAGE).transpose(0, 2, 3, 1)
        return images, *records[:, :labels].T


class Cifar100Dataset(Cifar10Dataset):
    _COLUMNS, _PREFIXES = ("image", "coarse_label", "fine_label"), ("train", "test")


def _read_idx(path: Path, rank: int) -> Any:
    if not path.is_file():
        raise RuntimeError(f"the file {path} is missing")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RuntimeError(f"{path} is damaged: {error}") from None
    header = struct.Struct(f">4s{rank}I")
    magic, *sizes = header.unpack_from(data.ljust(header.size))
    if magic != _IDX_OF_BYTES + bytes([rank]):
        raise RuntimeError(f"{path} is not an IDX file of bytes with {rank} dims")
    if len(data) != header.size + math.prod(sizes):
        raise RuntimeError(f"{path} states the sizes {sizes}, but has {len(data)} bytes")
    return numpy.frombuffer(data, numpy.uint8, offset=header.size).reshape(sizes)


class MnistDataset(_ReleasedDataset):
    """Reads the IDX files, unpacked or as they are downloaded."""

    _PREFIXES, _PATTERNS = ("train", "t10k"), ("-images?idx3-ubyte", "-images?idx3-ubyte.gz")

    def _read(self, path: Path) -> Sequence[Any]:
        labels_path = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        images, labels = _read_idx(path, 3), _read_idx(labels_path, 1)
        if len(images) != len(labels):
            raise RuntimeError(f"{path} has {len(images)} images for {len(labels)} labels")
        return images[..., None], labels


class FashionMnistDataset(MnistDataset):
    pass


class KMnistDataset(MnistDataset):
    pass


class _Contents:
    def __init__(self, paths: Sequence[Path], decodes: bool) -> None:
        self._paths, self._decodes = paths, decodes

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Any:
        data = numpy.fromfile(self._paths[index], numpy.uint8)
        try:
            return Decode()(data) if self._decodes else data
        except RuntimeError as error:
            remedy = "`extensions` chooses the files to read"
            raise RuntimeError(f"{self._paths[index]} is no image; {remedy}") from error


class ImageFolderDataset(GeneratorDataset):
    """A folder for each class, numbered in the order of their names."""

    def __init__(
        self,
        dataset_dir: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        extensions: Sequence[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        folder = _folder(dataset_dir)
        names = sorted(path.name for path in folder.iterdir() if path.is_dir())
        self._classes = class_indexing or {name: label for label, name in enumerate(names)}
        paths = [
            path
            for name in names
            if name in self._classes
            for path in sorted((folder / name).iterdir())
            if path.is_file() and (not extensions or path.suffix in extensions)
        ]
        if not paths:
            raise RuntimeError(f"ImageFolderDataset: {folder} has no folder with images")
        labels = numpy.array([self._classes[path.parent.name] for path in paths], numpy.int32)
        source = Columnwise(_Contents(paths, decode), labels)
        sampling = num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        super().__init__(source, ("image", "label"), None, None, *sampling)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._classes)
