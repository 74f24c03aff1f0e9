from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, Generic

from trivet import _C, Generator

from ._utils.collate import default_collate, default_convert
from ._utils.fetch import Source
from ._utils.worker import Job, get_worker_info
from .dataset import Dataset, IterableDataset, Sample
from .sampler import BatchSampler, RandomSampler, SequentialSampler, batch_count, draw_seed

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

# The samplers are built from these, so a later change would be silently ignored.
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


def _refuse(reason: str, **conflicts: Any) -> None:
    """Each keyword says whether the option of that name is set."""
    if names := [name for name, is_set in conflicts.items() if is_set]:
        raise ValueError(f"{reason}, so it cannot take {' or '.join(names)}")


def _check_not_negative(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and value < 0:
            raise ValueError(f"{name} must not be negative, got {value}")


def _context_from(value: Any) -> Any:
    import multiprocessing

    if isinstance(value, str):
        return multiprocessing.get_context(value)
    if not isinstance(value, multiprocessing.context.BaseContext):
        raise TypeError(f"multiprocessing_context must be a context or its name, got {value!r}")
    return value


class DataLoader(Generic[Sample]):
    """Iterates over a dataset in batches, which `num_workers` processes may prepare ahead.

    `pin_memory` is accepted and changes nothing, as a GPU's uploads pin memory themselves.
    """

    _initialized = False

    def __init__(
        self,
        dataset: Dataset[Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _check_not_negative(
            num_workers=num_workers, timeout=timeout, prefetch_factor=prefetch_factor
        )
        if num_workers == 0:
            _refuse(
                "this loader has no workers",
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=persistent_workers,
                multiprocessing_context=multiprocessing_context is not None,
            )
        self.dataset: Any = dataset
        self.generator = generator
        self._set_samplers(batch_size, bool(shuffle), sampler, batch_sampler, drop_last)
        default = default_convert if self.batch_sampler is None else default_collate
        self.collate_fn = default if collate_fn is None else collate_fn
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device

        self.num_workers = num_workers
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context and _context_from(
            multiprocessing_context
        )
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers = persistent_workers
        self.in_order = in_order
        self._iterator: Any = None
        self._initialized = True

    def _set_samplers(
        self,
        batch_size: int | None,
        shuffle: bool,
        sampler: Any,
        batch_sampler: Any,
        drop_last: bool,
    ) -> None:
        is_stream, has_sampler = isinstance(self.dataset, IterableDataset), sampler is not None
        if is_stream:
            _refuse(
                "an IterableDataset has its own order",
                shuffle=shuffle,
                sampler=has_sampler,
                batch_sampler=batch_sampler is not None,
            )
        if has_sampler:
            _refuse("this loader has a sampler", shuffle=shuffle)
        if batch_sampler is not None:
            _refuse(
                "this loader has a batch_sampler",
                batch_size=batch_size != 1,
                shuffle=shuffle,
                sampler=has_sampler,
                drop_last=drop_last,
            )
            batch_size = None
        elif batch_size is None:
            _refuse("this loader makes no batches", drop_last=drop_last)

        if is_stream:
            sampler = repeat(None)
        elif shuffle:
            sampler = RandomSampler(self.dataset, generator=self.generator)
        elif not has_sampler:
            sampler = SequentialSampler(self.dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.sampler = sampler
        self.batch_sampler = batch_sampler

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and self._initialized:
            raise ValueError(f"{name} cannot be changed once a {type(self).__name__} is made")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            length = len(self.dataset)  # type: ignore[arg-type]
            return batch_count(length, self.batch_size or 1, self.drop_last)
        return len(self._index_sampler)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not (self.persistent_workers and self.num_workers):
            return self._get_iterator()
        if self._iterator is None or not self._iterator.restart():
            self._iterator = self._get_iterator()
        return self._iterator

    def _get_iterator(self) -> _BaseDataLoaderIter:
        if self.num_workers == 0:
            return _SingleProcessDataLoaderIter(self)
        return _MultiProcessingDataLoaderIter(self)


class _BaseDataLoaderIter(Iterator[Any]):
    def __init__(self, loader: DataLoader[Any]) -> None:
        batched = loader.batch_sampler is not None
        self._source = Source(
            loader.dataset, loader.collate_fn, batched, loader.batch_size or 1, loader.drop_last
        )
        self._sampler = loader._index_sampler
        self._keys = iter(self._sampler)
        # Drawn without workers too, as in PyTorch, so that a program's later draws are the same.
        self._base_seed = draw_seed(loader.generator)

    def __len__(self) -> int:
        return len(self._sampler)

    def __getstate__(self) -> Any:
        raise NotImplementedError("a DataLoader's iterator cannot be pickled")


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._fetch = self._source.start_epoch()

    def __next__(self) -> Any:
        with _C.begin_range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            return self._fetch(next(self._keys))


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        import numpy.random  # noqa: F401 (once here, and not again in each forked worker)

        from trivet import multiprocessing

        from ._utils.pool import WorkerPool

        super().__init__(loader)
        depth = 2 if loader.prefetch_factor is None else loader.prefetch_factor
        if depth == 0:
            raise AssertionError("prefetch_factor must be at least 1")
        self._persistent = loader.persistent_workers
        context = _context_from(loader.multiprocessing_context or multiprocessing.get_context())
        jobs = [
            Job(self._source, worker, loader.num_workers, self._base_seed, loader.worker_init_fn)
            for worker in range(loader.num_workers)
        ]
        self._pool = WorkerPool(context, jobs, depth, loader.timeout, loader.in_order)
        self.restart()

    def restart(self) -> bool:
        """Starts another epoch with the same workers, unless an error has stopped them."""
        if self._pool.is_open:
            self._pool.start_epoch(iter(self._sampler))
        return self._pool.is_open

    def __next__(self) -> Any:
        try:
            with _C.begin_range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"):
                return self._pool.next_batch()
        except StopIteration:
            if not self._persistent:
                self._pool.close()
            raise
