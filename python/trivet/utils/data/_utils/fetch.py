"""Makes one epoch's batches, the same way in a worker and in the main process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import trivet
from trivet import Tensor

from ..dataset import IterableDataset, Subset, TensorDataset, samples_at
from ..sampler import in_batches
from .collate import default_collate

# Takes what the sampler gave. For a stream that is None, and StopIteration ends the epoch.
Fetch = Callable[[Any], Any]


class Source(NamedTuple):
    """The part of a loader that its workers need."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    batched: bool
    stream_batch_size: int
    drop_last: bool

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def start_epoch(self) -> Fetch:
        if self.is_stream:
            return self._read_stream()
        return self._fetch_batch if self.batched else self._fetch_sample

    def _read_stream(self) -> Fetch:
        items = iter(self.dataset)
        if self.batched:
            items = in_batches(items, self.stream_batch_size, self.drop_last)
        return lambda _: self.collate_fn(next(items))

    def _fetch_sample(self, key: Any) -> Any:
        return self.collate_fn(self.dataset[key])

    def _fetch_batch(self, keys: Any) -> Any:
        if self.collate_fn is default_collate and (rows := _gather_rows(self.dataset, keys)):
            return rows
        return self.collate_fn(samples_at(self.dataset, keys))


def _gather_rows(dataset: Any, keys: Any) -> list[Tensor] | None:
    """A batch of a plain TensorDataset as one gather a tensor, and not a view for each sample."""
    if type(keys) is not list:
        return None
    while type(dataset) is Subset:
        dataset, keys = dataset.dataset, [dataset.indices[key] for key in keys]
    if type(dataset) is not TensorDataset or set(map(type, keys)) != {int}:
        return None
    rows = trivet.tensor(keys, device="cpu")
    return [tensor[rows].contiguous() for tensor in dataset.tensors]
