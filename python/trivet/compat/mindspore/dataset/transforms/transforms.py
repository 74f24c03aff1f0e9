"""Casting, encoding and padding a column, and combining transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from ..... import _lazy
from ... import _checks
from ...common.dtype import dtype_to_nptype, pytype_to_dtype
from .. import _chance, _rows


class Compose:
    """Gives each transform the columns that the one before it returned."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        for transform in transforms:
            if not callable(transform):
                raise TypeError(f"a transform must be callable, got {type(transform).__name__}")
        self.transforms = list(transforms)

    def _chosen(self) -> Sequence[Callable[..., Any]]:
        return self.transforms

    def __call__(self, *columns: Any) -> Any:
        for transform in self._chosen():
            columns = _rows.as_row(transform(*columns))
        return columns[0] if len(columns) == 1 else columns


class RandomApply(Compose):
    def __init__(self, transforms: Sequence[Callable[..., Any]], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = _checks.fraction(prob, "prob")

    def _chosen(self) -> Sequence[Callable[..., Any]]:
        return self.transforms if _chance.draws().random() < self.prob else []


class RandomChoice(Compose):
    def _chosen(self) -> Sequence[Callable[..., Any]]:
        return [_chance.draws().choice(self.transforms)]


class RandomOrder(Compose):
    def _chosen(self) -> Sequence[Callable[..., Any]]:
        return _chance.draws().sample(self.transforms, len(self.transforms))


class TypeCast:
    def __init__(self, data_type: Any) -> None:
        self.data_type = dtype_to_nptype(pytype_to_dtype(data_type))

    def __call__(self, column: Any) -> Any:
        return numpy.asarray(column).astype(self.data_type)


class OneHot:
    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = _checks.whole(num_classes, "num_classes")
        self.smoothing_rate = _checks.fraction(smoothing_rate, "smoothing_rate")

    def __call__(self, labels: Any) -> Any:
        labels, rate = numpy.squeeze(labels), self.smoothing_rate
        rows = labels[..., None] == numpy.arange(self.num_classes)
        if not rows.any(-1).all():
            raise RuntimeError(f"OneHot: labels must be below {self.num_classes}, got {labels}")
        return rows * (1 - rate) + rate / self.num_classes if rate else rows.astype(labels.dtype)


class PadEnd:
    """Pads or cuts each dim to its size in `pad_shape`; None leaves it alone."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Any = None) -> None:
        self.pad_shape, self.pad_value = pad_shape, pad_value

    def __call__(self, column: Any) -> Any:
        kept = numpy.asarray(column)[tuple(map(slice, self.pad_shape))]
        shape = [size or own for size, own in zip(self.pad_shape, kept.shape, strict=True)]
        is_text = kept.dtype.kind == "U"
        padded = numpy.full(shape, self.pad_value or ("" if is_text else 0), object)
        padded[tuple(map(slice, kept.shape))] = kept
        return padded.astype(str if is_text else kept.dtype)


class Duplicate:
    def __call__(self, column: Any) -> Any:
        return column, numpy.array(column)


__getattr__ = _lazy.importer(__name__, {})
