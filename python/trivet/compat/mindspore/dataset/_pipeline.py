"""The dataset, and the stages that its methods add. A stage never changes its input."""

from __future__ import annotations

import builtins
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy

from .. import _checks
from . import _chance, _rows
from ._chance import Pass
from ._iterators import DictIterator, TupleIterator
from ._rows import Row
from .transforms import Compose, PadEnd

Columns = str | Sequence[str]
Function = Callable[..., Any]
PadInfo = dict[str, tuple[Any, Any]]

_FIRST_PASS = Pass(0, (0,), (0,))
_WORKER_OPTIONS = {"python_multiprocessing", "max_rowsize", "cache", "offload"}


class Dataset:
    """Options for MindSpore's workers and caches are accepted, and change nothing."""

    _init_step = 0
    _iterators_made = 0

    def __init__(self, *children: Dataset) -> None:
        self.children = children
        self._stage: int = 1 + max((child._stage for child in children), default=0)

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        """A pass's rows from the position `start`. A stage that can skip cheaply overrides it."""
        return itertools.islice(self._all_rows(current), start, None)

    def _all_rows(self, current: Pass) -> Iterator[Row]:
        raise NotImplementedError

    def _count(self) -> int:
        return sum(1 for _ in self._rows(_FIRST_PASS, 0))

    @functools.cached_property
    def _size(self) -> int:
        return self._count()

    # Stages

    def map(
        self,
        operations: Any,
        input_columns: Columns | None = None,
        output_columns: Columns | None = None,
        num_parallel_workers: int | None = None,
        *,
        column_order: Columns | None = None,
        **worker_options: Any,
    ) -> Dataset:
        """Applies a function, or several in turn, to the first column or to `input_columns`."""
        _check_worker_options("map", worker_options)
        if num_parallel_workers is not None:  # `column_order` had this place in old releases
            _checks.whole(num_parallel_workers, "num_parallel_workers")
        mapped = _Map(self, operations, input_columns, output_columns)
        return mapped if column_order is None else mapped.project(column_order)

    def batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Function | None = None,
        input_columns: Columns | None = None,
        output_columns: Columns | None = None,
        *,
        column_order: Columns | None = None,
        pad_info: PadInfo | None = None,
        **worker_options: Any,
    ) -> Dataset:
        _check_worker_options("batch", worker_options)
        if pad_info is not None:  # as before `padded_batch` existed
            if per_batch_map is not None:
                raise ValueError("batch: give either pad_info or per_batch_map")
            per_batch_map, input_columns = _padding(self, pad_info)
        change = per_batch_map and _Change(self, per_batch_map, input_columns, output_columns, None)
        batched = _Batch(self, batch_size, drop_remainder, change or None)
        return batched if column_order is None else batched.project(column_order)

    def padded_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> Dataset:
        """`pad_info` gives columns a shape and a value. A size of None is the batch's largest."""
        return self.batch(batch_size, drop_remainder, pad_info=pad_info or {})

    def bucket_batch_by_length(
        self,
        column_names: Columns,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Function | None = None,
        pad_info: PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Padded batches of rows whose lengths lie between the same two boundaries."""
        from ._buckets import Buckets

        sizes = bucket_boundaries, bucket_batch_sizes
        padding = pad_info or {}, pad_to_bucket_boundary
        return Buckets(
            self, column_names, element_length_function, *sizes, *padding, drop_remainder
        )

    def shuffle(self, buffer_size: int) -> Dataset:
        return _Shuffle(self, _checks.whole(buffer_size, "buffer_size", least=2))

    def repeat(self, count: int | None = None) -> Dataset:
        return _Repeat(self, None if count in (None, -1) else _checks.whole(count, "count"))

    def take(self, count: int = -1) -> Dataset:
        return _Slice(self, 0, None if count == -1 else _checks.whole(count, "count"))

    def skip(self, count: int) -> Dataset:
        return _Slice(self, _checks.whole(count, "count", least=0), None)

    def filter(
        self,
        predicate: Function,
        input_columns: Columns | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        return _Filter(self, predicate, input_columns)

    def project(self, columns: Columns) -> Dataset:
        return _Project(self, _rows.names_of(columns), _rows.names_of(columns))

    def rename(self, input_columns: Columns, output_columns: Columns) -> Dataset:
        old = self.get_col_names()
        places, new = _rows.places_of(input_columns, old), _rows.names_of(output_columns)
        renamed = dict(builtins.zip(places, new, strict=True))
        return _Project(self, old, [renamed.get(i, name) for i, name in enumerate(old)])

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        return _Zip(self, *_listed(datasets))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        return _Concat(self, *_listed(datasets))

    __add__ = concat

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Disjoint parts of these sizes or shares. Each keeps its rows from epoch to epoch."""
        total, key = len(self), _chance.new_key()
        counts = list(sizes)
        if not all(isinstance(size, int) for size in sizes):
            if not math.isclose(sum(sizes), 1, abs_tol=1e-5):
                raise ValueError(f"split: the shares must add up to 1, got {sizes}")
            counts = [round(size * total) for size in sizes]
            counts[0] += total - sum(counts)
        if sum(counts) != total or min(counts) < 1:
            raise RuntimeError(f"split: {total} rows cannot make parts of {counts}")
        order = numpy.random.RandomState(key).permutation(total) if randomize else range(total)
        bounds = itertools.pairwise([0, *itertools.accumulate(map(int, counts))])
        return tuple(_Part(self, key, order[start:stop]) for start, stop in bounds)

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        return apply_func(self)

    # Reading

    def create_tuple_iterator(
        self,
        columns: Columns | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        source = self if columns is None else self.project(columns)
        return TupleIterator(source, num_epochs, output_numpy, self._init_step)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        return DictIterator(self, num_epochs, output_numpy, self._init_step)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def _iterator_from(self, step: int) -> TupleIterator:
        """For `Model`, which chooses the first step itself."""
        return TupleIterator(self, -1, False, step)

    def set_init_step(self, init_step: int) -> None:
        """Makes iterators start after this many rows, counted across epochs."""
        self._init_step = _checks.whole(init_step, "init_step", least=0)

    def get_init_step(self) -> int:
        return self._init_step

    def reset(self) -> None:
        """Every iterator starts afresh."""

    # Facts

    def get_dataset_size(self) -> int:
        return self._size

    __len__ = get_dataset_size

    def __bool__(self) -> bool:
        return True

    def get_col_names(self) -> list[str]:
        return self.children[0].get_col_names()

    def get_batch_size(self) -> int:
        return self.children[0].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        return self.children[0].get_repeat_count() if self.children else 1

    def get_class_indexing(self) -> dict[str, int]:
        return self.children[0].get_class_indexing() if self.children else {}

    def num_classes(self) -> int | None:
        return len(self.get_class_indexing()) or None

    def _first_row(self) -> list[Any]:
        return [numpy.asarray(column) for column in next(self._rows(_FIRST_PASS, 0), ())]

    def output_shapes(self) -> list[list[int]]:
        return [list(column.shape) for column in self._first_row()]

    def output_types(self) -> list[Any]:
        return [column.dtype for column in self._first_row()]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a dataset has no attribute {name!r}: Trivet lacks it")


def _listed(datasets: Dataset | Sequence[Dataset]) -> Sequence[Dataset]:
    datasets = [datasets] if isinstance(datasets, Dataset) else datasets
    if not all(isinstance(each, Dataset) for each in datasets):
        raise TypeError(f"expected datasets, got {datasets}")
    return datasets


def _check_worker_options(stage: str, options: dict[str, Any]) -> None:
    if unknown := [x for x, value in options.items() if x not in _WORKER_OPTIONS and value]:
        raise TypeError(f"{stage}() got an unexpected keyword argument {unknown[0]!r}")


def _padded(rows: list[Any], how: tuple[Any, Any]) -> list[Any]:
    (shape, value), largest = how, numpy.max([row.shape for row in rows], 0).tolist()
    sizes = [size or most for size, most in builtins.zip(shape or largest, largest, strict=True)]
    return list(map(PadEnd(sizes, value), rows)) if sizes else rows


def _padding(dataset: Dataset, pad_info: PadInfo) -> tuple[Function, list[str]]:
    """A function for `per_batch_map`, and its columns."""
    wanted = pad_info or dict.fromkeys(dataset.get_col_names(), (None, None))
    return lambda *columns: tuple(map(_padded, columns[:-1], wanted.values())), list(wanted)


def zip(datasets: Sequence[Dataset]) -> Dataset:
    return _Zip(*_listed(datasets))


class _Change:
    """Replaces some columns by a function's results: in place if they are as many, else first."""

    def __init__(
        self,
        child: Dataset,
        function: Function,
        inputs: Columns | None,
        outputs: Columns | None,
        default_count: int | None,
    ) -> None:
        names = child.get_col_names()
        inputs = _rows.names_of(inputs or names[:default_count])
        outputs = _rows.names_of(outputs or inputs)
        self.function, self.count = function, len(outputs)
        self._places = _rows.places_of(inputs, names)
        self.names = _rows.names_of(self.merged(names, outputs))

    def taken(self, row: Sequence[Any]) -> list[Any]:
        return [row[place] for place in self._places]

    def merged(self, row: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        if len(results) != len(self._places):
            return [*results, *(item for i, item in enumerate(row) if i not in self._places)]
        replaced = dict(builtins.zip(self._places, results, strict=True))
        return [replaced.get(i, item) for i, item in enumerate(row)]


class _Map(Dataset):
    def __init__(
        self, child: Dataset, operations: Any, inputs: Columns | None, outputs: Columns | None
    ) -> None:
        super().__init__(child)
        composed = Compose(operations if isinstance(operations, (list, tuple)) else [operations])
        self._change = _Change(child, composed, inputs, outputs, 1)

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        change = self._change
        for position, row in enumerate(self.children[0]._rows(current, start), start):
            key = (*current.draws, self._stage, position)
            results = _chance.call_for_row(key, change.function, *change.taken(row))
            yield tuple(change.merged(row, _rows.as_row(results, change.count)))

    def _count(self) -> int:
        return len(self.children[0])

    def get_col_names(self) -> list[str]:
        return list(self._change.names)


class BatchInfo:
    """What a function for `batch_size` or `per_batch_map` is told. Both count from 0."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch, self._batch = epoch, batch

    def get_epoch_num(self) -> int:
        return self._epoch

    def get_batch_num(self) -> int:
        return self._batch


class _Batch(Dataset):
    def __init__(self, child: Dataset, size: Any, drops: bool, change: _Change | None) -> None:
        super().__init__(child)
        self._batch_size = size if callable(size) else _checks.whole(size, "batch_size")
        self._drops_remainder, self._change = drops, change

    def _size_of(self, info: BatchInfo) -> int:
        size = self._batch_size
        return _checks.whole(size(info), "batch_size") if callable(size) else size

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        skipped = sum(self._size_of(BatchInfo(current.epoch, batch)) for batch in range(start))
        rows, names = self.children[0]._rows(current, skipped), self.get_col_names()
        for position in itertools.count(start):
            info = BatchInfo(current.epoch, position)
            size = self._size_of(info)
            group = list(itertools.islice(rows, size))
            if not group or (self._drops_remainder and len(group) < size):
                return
            columns = [list(column) for column in builtins.zip(*group, strict=True)]
            if change := self._change:
                key = (*current.draws, self._stage, position)
                results = _chance.call_for_row(key, change.function, *change.taken(columns), info)
                columns = change.merged(columns, results if type(results) is tuple else [results])
            yield tuple(itertools.starmap(_rows.stacked, builtins.zip(columns, names, strict=True)))

    def _count(self) -> int:
        if callable(self._batch_size):
            return super()._count()
        whole, rest = divmod(len(self.children[0]), self._batch_size)
        return whole + (rest > 0 and not self._drops_remainder)

    def get_col_names(self) -> list[str]:
        return list(self._change.names) if self._change else super().get_col_names()

    def get_batch_size(self) -> int:
        return -1 if callable(self._batch_size) else self._batch_size


class _Shuffle(Dataset):
    def __init__(self, child: Dataset, buffer_size: int) -> None:
        super().__init__(child)
        self._buffer_size = buffer_size

    def _all_rows(self, current: Pass) -> Iterator[Row]:
        chance, rows = current.ordering(self._stage), self.children[0]._rows(current, 0)
        waiting = list(itertools.islice(rows, self._buffer_size))
        while waiting:
            chosen = chance.randint(len(waiting))
            waiting[chosen], waiting[-1] = waiting[-1], waiting[chosen]
            yield waiting.pop()
            waiting.extend(itertools.islice(rows, 1))

    def _count(self) -> int:
        return len(self.children[0])


class _Repeat(Dataset):
    def __init__(self, child: Dataset, count: int | None) -> None:
        super().__init__(child)
        self._times = count

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        (child,) = self.children
        first, start = divmod(start, len(child) or 1) if start else (0, 0)
        for index in itertools.islice(itertools.count(), first, self._times):
            rows = child._rows(current.part(index), start if index == first else 0)
            if (row := next(rows, None)) is None:
                return
            yield row
            yield from rows

    def _count(self) -> int:
        """An endless dataset reports the size of one round."""
        return len(self.children[0]) * (self._times or 1)

    def get_repeat_count(self) -> int:
        return self._times or -1


class _Slice(Dataset):
    def __init__(self, child: Dataset, skipped: int, taken: int | None) -> None:
        super().__init__(child)
        self._skipped, self._taken = skipped, taken

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        rows = self.children[0]._rows(current, self._skipped + start)
        return rows if self._taken is None else itertools.islice(rows, max(self._taken - start, 0))

    def _count(self) -> int:
        if self._taken is not None and self.children[0].get_repeat_count() == -1:
            return self._taken
        return len(range(self._skipped, len(self.children[0]))[: self._taken])


class _Filter(Dataset):
    def __init__(self, child: Dataset, predicate: Function, inputs: Columns | None) -> None:
        super().__init__(child)
        names = child.get_col_names()
        self._predicate, self._places = predicate, _rows.places_of(inputs or names, names)

    def _all_rows(self, current: Pass) -> Iterator[Row]:
        rows = self.children[0]._rows(current, 0)
        return (row for row in rows if self._predicate(*(row[place] for place in self._places)))


class _Project(Dataset):
    def __init__(self, child: Dataset, chosen: list[str], names: list[str]) -> None:
        super().__init__(child)
        self._places = _rows.places_of(chosen, child.get_col_names())
        self._names = _rows.names_of(names)

    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        rows = self.children[0]._rows(current, start)
        return (tuple(row[place] for place in self._places) for row in rows)

    def _count(self) -> int:
        return len(self.children[0])

    def get_col_names(self) -> list[str]:
        return list(self._names)


class _Zip(Dataset):
    def _rows(self, current: Pass, start: int) -> Iterator[Row]:
        streams = (child._rows(current, start) for child in self.children)
        return (tuple(itertools.chain(*rows)) for rows in builtins.zip(*streams, strict=False))

    def _count(self) -> int:
        return min(map(len, self.children))

    def get_col_names(self) -> list[str]:
        return _rows.names_of([name for child in self.children for name in child.get_col_names()])


class _Concat(Dataset):
    def _all_rows(self, current: Pass) -> Iterator[Row]:
        names = self.get_col_names()
        for index, child in enumerate(self.children):
            if child.get_col_names() != names:
                raise RuntimeError(
                    f"concat: the columns {names} and {child.get_col_names()} differ"
                )
            yield from child._rows(current.part(index), 0)

    def _count(self) -> int:
        return sum(map(len, self.children))


class _Part(Dataset):
    """The rows at some positions. The order before it is held still, or parts would overlap."""

    def __init__(self, child: Dataset, order: _chance.Key, positions: Any) -> None:
        super().__init__(child)
        self._order, self._positions = order, set(positions)

    def _all_rows(self, current: Pass) -> Iterator[Row]:
        rows = self.children[0]._rows(current._replace(order=self._order), 0)
        return (row for position, row in enumerate(rows) if position in self._positions)

    def _count(self) -> int:
        return len(self._positions)
