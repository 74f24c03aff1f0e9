"""Reading a dataset, an epoch a `for` loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import _checks
from . import _chance, _rows

if TYPE_CHECKING:
    from ._pipeline import Dataset


class TupleIterator:
    """Stops at the end of each epoch, and goes on with the next when it is iterated again.

    The epochs before `step` count towards `num_epochs`.
    """

    def __init__(self, dataset: Dataset, num_epochs: int, output_numpy: bool, step: int) -> None:
        if num_epochs != -1:
            _checks.whole(num_epochs, "num_epochs")
        self._dataset, self._num_epochs, self._output_numpy = dataset, num_epochs, output_numpy
        self._epoch, self._skipped = divmod(step, len(dataset)) if step else (0, 0)
        dataset._iterators_made += 1
        self._key = _chance.key_for_iterator(dataset._iterators_made)
        self._rows: Iterator[_rows.Row] | None = None
        self._names = dataset.get_col_names()

    def __iter__(self) -> TupleIterator:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            if self._epoch >= self._num_epochs > 0:
                raise RuntimeError("the iterator has given its num_epochs epochs; make another")
            key = (*self._key, self._epoch)
            self._rows = self._dataset._rows(_chance.Pass(self._epoch, key, key), self._skipped)
        if (row := next(self._rows, None)) is None:
            self._rows, self._skipped = None, 0
            self._epoch += 1
            raise StopIteration
        return [_rows.as_output(column, self._output_numpy) for column in row]

    def get_col_names(self) -> list[str]:
        return list(self._names)


class DictIterator(TupleIterator):
    def __next__(self) -> Any:
        return dict(zip(self._names, super().__next__(), strict=True))
