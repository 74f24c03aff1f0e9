"""The orders in which a source's rows are read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from .... import _lazy
from .. import _checks

Chance = numpy.random.RandomState


class Sampler:
    """A subclass defines `__iter__`, which may read `dataset_size`. It is run once an epoch."""

    num_samples: int | None = None
    dataset_size = 0

    def __init__(self, num_samples: int | None = None) -> None:
        if num_samples is not None:
            _checks.whole(num_samples, "num_samples", least=0)
        self.num_samples = num_samples

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def _all_indices(self, size: int, chance: Chance) -> Any:
        self.dataset_size = size
        return list(self)

    def _indices(self, size: int, chance: Chance) -> Any:
        return self._all_indices(size, chance)[: self.num_samples or None]


class SequentialSampler(Sampler):
    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = _checks.whole(start_index or 0, "start_index", least=0)

    def _all_indices(self, size: int, chance: Chance) -> Any:
        return range(self.start_index, size)


class RandomSampler(Sampler):
    def __init__(self, replacement: bool = False, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.replacement = replacement

    def _all_indices(self, size: int, chance: Chance) -> Any:
        return chance.choice(size, size, self.replacement) if size else []


class DistributedSampler(Sampler):
    """Shards are equally long: the last ones wrap around. They are disjoint under one seed."""

    def __init__(
        self, num_shards: int, shard_id: int, shuffle: bool = True, num_samples: int | None = None
    ) -> None:
        super().__init__(num_samples)
        if not 0 <= shard_id < _checks.whole(num_shards, "num_shards"):
            raise ValueError(f"shard_id must be from 0 to {num_shards - 1}, got {shard_id}")
        self.num_shards, self.shard_id, self.shuffle = num_shards, shard_id, shuffle

    def _all_indices(self, size: int, chance: Chance) -> Any:
        order = chance.permutation(size) if self.shuffle else numpy.arange(size)
        return numpy.resize(order, size + -size % self.num_shards)[self.shard_id :: self.num_shards]


class SubsetSampler(Sampler):
    def __init__(self, indices: Any, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = indices

    def _all_indices(self, size: int, chance: Chance) -> Any:
        return list(self.indices)


class SubsetRandomSampler(SubsetSampler):
    def _all_indices(self, size: int, chance: Chance) -> Any:
        return chance.permutation(list(self.indices))


class WeightedRandomSampler(Sampler):
    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights, self.replacement = numpy.asarray(weights, numpy.float64), replacement

    def _all_indices(self, size: int, chance: Chance) -> Any:
        count, shares = min(self.num_samples or size, size), self.weights / self.weights.sum()
        return chance.choice(len(shares), count, self.replacement, shares)


def _chosen_sampler(
    num_samples: int | None, shuffle: Any, sampler: Any, num_shards: int | None, shard_id: Any
) -> Sampler:
    """What a source's arguments ask for. The default is to shuffle."""
    if sampler is not None:
        if shuffle is not None or num_shards is not None:
            raise RuntimeError("a sampler cannot be given together with shuffle or num_shards")
        if not isinstance(sampler, Sampler):
            return SubsetSampler([sampler] if isinstance(sampler, int) else sampler, num_samples)
        if num_samples is not None:
            raise ValueError("num_samples cannot be given together with a sampler")
        return sampler
    if (num_shards is None) != (shard_id is None):
        raise ValueError("num_shards and shard_id must be given together")
    shuffles = shuffle is None or bool(shuffle)
    if num_shards is not None:
        return DistributedSampler(num_shards, shard_id, shuffles, num_samples)
    return (RandomSampler if shuffles else SequentialSampler)(num_samples=num_samples)


__getattr__ = _lazy.importer(__name__, {})
