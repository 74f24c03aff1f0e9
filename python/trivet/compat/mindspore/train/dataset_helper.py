"""Feeds a training loop that a program writes itself.

MindSpore can sink a dataset into the device, which then takes many steps in one call. Here the host
feeds each step, so a loop makes one call for each batch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from .. import _checks


def endless(dataset: Any, batches: Any) -> Iterator[Any]:
    """Epoch after epoch from one of the dataset's iterators."""
    while dataset.get_dataset_size():
        yield from batches
    raise ValueError("the dataset is empty: it may have fewer rows than one whole batch")


class DatasetHelper:
    """Each loop over it gives an epoch, or in sink mode the next `sink_size` batches."""

    def __init__(
        self, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1
    ) -> None:
        self._dataset, self._size = dataset, None
        if sink_size != -1 and dataset_sink_mode:
            self._size = _checks.whole(sink_size, "sink_size")
        batches = dataset.create_tuple_iterator()
        self._batches = endless(dataset, batches) if self._size else batches

    def __iter__(self) -> Iterator[Any]:
        return islice(self._batches, self._size)

    def sink_size(self) -> int:
        return self._size or self._dataset.get_dataset_size()

    def stop_send(self) -> None:
        """No batch is sent ahead of its step."""

    continue_send = release = stop_send


def connect_network_with_dataset(network: Any, dataset_helper: DatasetHelper) -> Any:
    """The network gets each batch as its arguments, so it needs no connection."""
    return network


def data_sink(
    fn: Callable[..., Any],
    dataset: Any,
    sink_size: int = 1,
    jit_config: Any = None,
    input_signature: Any = None,
) -> Callable[[], Any]:
    """A function that calls `fn` on the next `sink_size` batches, and returns the last result."""
    helper = DatasetHelper(dataset, sink_size=_checks.whole(sink_size, "sink_size"))

    def take_steps() -> Any:
        for batch in helper:
            result = fn(*batch)
        return result

    return take_steps
