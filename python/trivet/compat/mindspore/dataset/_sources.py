"""The datasets that read Python objects."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import numpy

from . import _rows
from ._chance import Pass
from ._pipeline import _FIRST_PASS, Columns, Dataset
from ._rows import Row
from .samplers import _chosen_sampler


class Columnwise:
    """Rows out of equally long columns."""

    def __init__(self, *columns: Any) -> None:
        if len(lengths := set(map(len, columns))) != 1:
            raise ValueError(f"the columns must be equally long, got {sorted(lengths)}")
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, index: int) -> Row:
        return tuple(column[index] for column in self._columns)


def _copied_row(item: Any, count: int | None = None) -> Row:
    """A source may fill one buffer again and again, and a transform may work in place."""
    row = _rows.as_row(tuple(item) if isinstance(item, list) else item, count)
    return tuple(copy.copy(x) if isinstance(x, dict) else numpy.array(x) for x in row)


class _Batches:
    """An item for each list of indices. `collate` gets a list for each column."""

    def __init__(self, source: Any, batch_sampler: Any, collate: Any) -> None:
        self._source, self._batch_sampler, self._collate = source, batch_sampler, collate

    def __iter__(self) -> Iterator[Any]:
        for indices in self._batch_sampler:
            rows = (_copied_row(self._source[index]) for index in indices)
            columns = list(map(list, zip(*rows, strict=True)))
            if self._collate is None:
                yield tuple(_rows.stacked(each, f"column {i}") for i, each in enumerate(columns))
            else:
                yield self._collate(*columns)

    def __len__(self) -> int:
        sampler = self._batch_sampler
        return len(sampler) if hasattr(sampler, "__len__") else sum(1 for _ in sampler)


class GeneratorDataset(Dataset):
    """`source` is a function that returns an iterable, an iterable, or has `__getitem__`.

    Only the last kind can be sampled, and it is shuffled unless told otherwise.
    """

    def __init__(
        self,
        source: Any,
        column_names: Columns | None = None,
        column_types: Any = None,
        schema: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Any = None,
        collate_fn: Any = None,
    ) -> None:
        super().__init__()
        if batch_sampler is not None:
            if any(x is not None for x in (num_samples, shuffle, sampler, num_shards)):
                raise ValueError(
                    "a batch_sampler excludes num_samples, shuffle, sampler and shards"
                )
            source = _Batches(source, batch_sampler, collate_fn)
        elif collate_fn is not None:
            raise ValueError("a collate_fn needs a batch_sampler")
        if column_names is None:
            raise ValueError("GeneratorDataset needs column_names")
        self._is_indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        if not (self._is_indexed or callable(source) or hasattr(source, "__iter__")):
            raise TypeError(
                f"a source must be callable, iterable or indexable, got {type(source).__name__}"
            )
        if not self._is_indexed and (sampler is not None or num_shards is not None):
            raise ValueError("a sampler or shards need a source with __getitem__ and __len__")
        self.source, self._names = source, _rows.names_of(column_names)
        self.sampler = _chosen_sampler(num_samples, shuffle, sampler, num_shards, shard_id)

    def _indices(self, current: Pass) -> Any:
        return self.sampler._indices(len(self.source), current.ordering(self._stage))

    def _items(self, current: Pass, start: int) -> Iterator[Any]:
        if self._is_indexed:
            return (self.source[int(index)] for index in self._indices(current)[start:])
        items = self.source() if callable(self.source) else self.source
        return itertools.islice(items, start, self.sampler.num_samples or None)

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        return (_copied_row(item, len(self._names)) for item in self._items(current, start))

    def _count(self) -> int:
        if self._is_indexed:
            return len(self._indices(_FIRST_PASS))
        if hasattr(self.source, "__len__"):
            return len(range(len(self.source))[: self.sampler.num_samples or None])
        return sum(1 for _ in self._items(_FIRST_PASS, 0))

    def get_col_names(self) -> list[str]:
        return list(self._names)


class NumpySlicesDataset(GeneratorDataset):
    """The slices along the first dim of an array, or of a tuple or a dict of arrays."""

    def __init__(
        self,
        data: Any,
        column_names: Columns | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        if isinstance(data, dict):
            column_names, data = column_names or list(data), tuple(data.values())
        columns = data if isinstance(data, tuple) else (data,)
        names = _rows.names_of(column_names or [f"column_{i}" for i in range(len(columns))])
        if len(names) != len(columns):
            raise ValueError(f"there are {len(columns)} columns, got the names {names}")
        sampling = num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        super().__init__(Columnwise(*columns), names, None, None, *sampling)
