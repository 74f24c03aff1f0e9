from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

import trivet
from trivet import Generator, Tensor

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples by key. A subclass defines `__getitem__`, and `__len__` for the default samplers.

    It may also define `__getitems__(keys)`, which returns a whole batch's samples as a list.
    """

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Dataset[Sample]) -> Dataset[Sample]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """A stream of samples. Each loader worker runs its own copy: see `get_worker_info`."""

    def __add__(self, other: Dataset[Sample]) -> Dataset[Sample]:
        return ChainDataset([self, other])


def samples_at(dataset: Any, indices: Sequence[Any]) -> list[Any]:
    if fetch_many := getattr(dataset, "__getitems__", None):
        return fetch_many(indices)
    return [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [tensor.size(0) for tensor in tensors]
        if len(set(lengths)) > 1:
            raise AssertionError(f"Size mismatch between tensors: their lengths are {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class StackDataset(Dataset[Any]):
    """Sample i is a tuple of each dataset's sample i, or a dictionary if they are given names."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset takes its datasets either by position or by name")
        lengths = [len(dataset) for dataset in args or kwargs.values()]
        if len(set(lengths)) > 1:
            raise ValueError(f"Size mismatch between datasets: their lengths are {lengths}")
        self.datasets: Any = args or kwargs
        self._length = lengths[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[Sample]):
    """Datasets laid end to end."""

    def __init__(self, datasets: Iterable[Dataset[Sample]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset needs at least one dataset")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset cannot index an IterableDataset; use ChainDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(accumulate(len(item) for item in sequence))

    def __getitem__(self, idx: int) -> Sample:
        if idx < -len(self):
            raise ValueError(f"index {idx} is out of range for {len(self)} samples")
        position = idx + len(self) if idx < 0 else idx
        part = bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - self.cumulative_sizes[part - 1] if part else position]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Sample]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[Dataset[Sample]]) -> None:
        self.datasets = datasets

    def _streams(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError(
                    f"ChainDataset takes only IterableDatasets, got {type(dataset).__name__}"
                )
            yield dataset

    def __iter__(self) -> Iterator[Sample]:
        for stream in self._streams():
            yield from stream

    def __len__(self) -> int:
        return sum(len(stream) for stream in self._streams())


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, idx: Any) -> Sample:
        if isinstance(idx, list):
            return self.dataset[[self.indices[i] for i in idx]]
        return self.dataset[self.indices[idx]]

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        if type(self).__getitem__ is not Subset.__getitem__:  # a subclass that changes its samples
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _apportion(fractions: Sequence[float], total: int) -> list[int]:
    """Rounds down, and deals out what is left from the first part on."""
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise ValueError(f"fractions must be in [0, 1], got {list(fractions)}")
    counts = [math.floor(total * fraction) for fraction in fractions]
    for turn in range(total - sum(counts)):
        counts[turn % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"split {counts.index(0)} of {total} samples is empty", stacklevel=3)
    return counts


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Disjoint random subsets. `lengths` are counts, or fractions that sum to one."""
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        lengths = _apportion(lengths, total)
    if sum(lengths) != total:
        raise ValueError(f"lengths must sum to the dataset's length {total}, got {list(lengths)}")
    order = trivet.randperm(total, generator=generator, device="cpu").tolist()
    return [Subset(dataset, order[start:end]) for start, end in pairwise([0, *accumulate(lengths)])]
