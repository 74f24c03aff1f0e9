"""The datasets that read text files, a row a line. They hold all of the rows in memory."""

from __future__ import annotations

import csv
import glob
import os
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy

from ._sources import GeneratorDataset
from .samplers import Chance, DistributedSampler, _chosen_sampler

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Shuffle(str, Enum):
    """`FILES` keeps each file's rows in order, and `INFILE` the files. The others mix all rows."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def _matching(files: Files) -> list[str]:
    paths = []
    for pattern in map(str, [files] if isinstance(files, (str, os.PathLike)) else files):
        found = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        if not (found := list(filter(os.path.isfile, found))):
            raise ValueError(f"no file matches {pattern!r}")
        paths += sorted(found)
    if not paths:
        raise ValueError("dataset_files must name at least one file")
    return paths


class _LineSampler(DistributedSampler):
    """A shard is a run of consecutive rows, and the last one wraps around."""

    def __init__(self, sizes: list[int], order: Shuffle, *sharding: Any) -> None:
        num_samples, num_shards, shard_id = sharding
        _chosen_sampler(num_samples, None, None, num_shards, shard_id)  # checks them
        super().__init__(num_shards or 1, shard_id or 0, num_samples=num_samples)
        self._starts, self._order = numpy.cumsum(sizes)[:-1], order

    def _all_indices(self, size: int, chance: Chance) -> Any:
        files = numpy.split(numpy.arange(size), self._starts)
        if self._order == Shuffle.INFILE:
            files = list(map(chance.permutation, files))
        elif self._order != Shuffle.FALSE:
            files = [files[index] for index in chance.permutation(len(files))]
        shape = self.num_shards, -(-size // self.num_shards)
        shard = numpy.resize(numpy.concatenate(files), shape)[self.shard_id]
        is_mixed = self._order not in (Shuffle.FALSE, Shuffle.FILES, Shuffle.INFILE)
        return chance.permutation(shard) if is_mixed else shard


class _LineDataset(GeneratorDataset):
    def __init__(self, files: list[list[Any]], names: Any, shuffle: Any, *sharding: Any) -> None:
        if not isinstance(shuffle, Shuffle):
            shuffle = Shuffle.GLOBAL if shuffle or shuffle is None else Shuffle.FALSE
        sampler = _LineSampler(list(map(len, files)), shuffle, *sharding)
        super().__init__([row for rows in files for row in rows], names, sampler=sampler)


class TextFileDataset(_LineDataset):
    """The column `text` has each line that is not empty."""

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        files = []
        for path in _matching(dataset_files):
            with open(path, encoding="utf-8", newline="\n") as file:
                files.append([line.removesuffix("\n") for line in file if line != "\n"])
        super().__init__(files, "text", shuffle, num_samples, num_shards, shard_id)


def _field(text: str, example: Any) -> Any:
    if isinstance(example, str):
        return text
    return numpy.float32(text) if isinstance(example, float) else numpy.int32(float(text))


def _read_csv(
    path: str, delimiter: str, examples: Sequence[Any], names: Sequence[str] | None
) -> tuple[Sequence[str], list[Any]]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader, rows = csv.reader(file, delimiter=delimiter), []
        records = filter(None, reader)
        names = names or next(records, ())
        kinds = [*examples, *[""] * (len(names) - len(examples))]
        try:
            for record in records:
                if len(record) != len(kinds):
                    raise ValueError(f"expected {len(kinds)} fields, got {len(record)}")
                rows.append(tuple(map(_field, record, kinds)))
        except (ValueError, OverflowError) as error:
            raise RuntimeError(f"{path}, line {reader.line_num}: {error}") from None
    return names, rows


class CSVDataset(_LineDataset):
    """Without `column_names`, each file's first line has them.

    `column_defaults` gives only types: an int means int32, a float float32, and the rest is text.
    """

    def __init__(
        self,
        dataset_files: Files,
        field_delim: str = ",",
        column_defaults: Sequence[Any] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        paths, layout = _matching(dataset_files), (field_delim, column_defaults or (), column_names)
        headers, files = zip(*(_read_csv(path, *layout) for path in paths), strict=True)
        for path, header in zip(paths, headers, strict=True):
            if header != headers[0]:
                raise RuntimeError(f"{path} has the columns {header}, and {paths[0]} {headers[0]}")
        super().__init__(list(files), headers[0], shuffle, num_samples, num_shards, shard_id)
