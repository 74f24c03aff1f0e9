"""Batches of rows that are about equally long."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from .. import _checks
from . import _rows
from ._chance import Pass
from ._pipeline import Columns, Dataset, Function, PadInfo, _padded
from ._rows import Row


class Buckets(Dataset):
    def __init__(
        self,
        child: Dataset,
        columns: Columns,
        length_of: Function | None,
        boundaries: Sequence[int],
        batch_sizes: Sequence[int],
        pad_info: PadInfo,
        pads_to_boundary: bool,
        drops_remainder: bool,
    ) -> None:
        super().__init__(child)
        if list(boundaries) != sorted(set(boundaries)):
            raise ValueError(f"bucket_boundaries must rise, got {boundaries}")
        self._batch_sizes = _checks.wholes(batch_sizes, "bucket_batch_sizes", len(boundaries) + 1)
        self._places = _rows.places_of(columns, child.get_col_names())
        self._length_of, self._boundaries = length_of or len, boundaries
        self._pad_info, self._pads_to_boundary = pad_info, pads_to_boundary
        self._drops_remainder = drops_remainder

    def _all_rows(self, current: Pass) -> Iterator[Row]:
        waiting: list[list[Row]] = [[] for _ in self._batch_sizes]
        for row in self.children[0]._rows(current, 0):
            length = int(self._length_of(*(row[place] for place in self._places)))
            bucket = bisect.bisect_right(self._boundaries, length)
            waiting[bucket].append(row)
            if len(waiting[bucket]) == self._batch_sizes[bucket]:
                yield self._batch(bucket, waiting[bucket])
                waiting[bucket] = []
        if not self._drops_remainder:
            yield from (self._batch(bucket, rows) for bucket, rows in enumerate(waiting) if rows)

    def _batch(self, bucket: int, rows: list[Row]) -> Row:
        columns = []
        for name, column in zip(self.get_col_names(), zip(*rows, strict=True), strict=True):
            shape, value = self._pad_info.get(name, (None, None))
            if self._pads_to_boundary and None in (shape or ()):
                if bucket == len(self._boundaries):
                    raise RuntimeError("a row lies beyond the last boundary that it could pad to")
                shape = [size or self._boundaries[bucket] - 1 for size in shape]
            columns.append(_rows.stacked(_padded(list(column), (shape, value)), name))
        return tuple(columns)
