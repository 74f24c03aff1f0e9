"""A row is a tuple with an array for each column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

import trivet

from ..common.tensor import Tensor

Row = tuple[Any, ...]


def names_of(columns: str | Sequence[str]) -> list[str]:
    names = [columns] if isinstance(columns, str) else list(columns)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"column names must be strings, got {names}")
    if len(set(names)) < len(names):
        raise ValueError(f"column names must differ, got {names}")
    return names


def places_of(columns: str | Sequence[str], among: list[str]) -> list[int]:
    for name in names_of(columns):
        if name not in among:
            raise RuntimeError(f"the dataset has no column {name!r}, only {among}")
    return [among.index(name) for name in names_of(columns)]


def as_column(value: Any) -> Any:
    if isinstance(value, trivet.Tensor):
        return value.as_subclass(Tensor).asnumpy()
    # An image of Pillow's stays one until something needs its elements.
    if isinstance(value, (numpy.ndarray, dict)) or hasattr(value, "getbands"):
        return value
    if (array := numpy.asarray(value)).dtype == object:
        raise RuntimeError(f"a column holds numbers, strings or a dict, got {type(value).__name__}")
    return array


def as_row(values: Any, count: int | None = None) -> Row:
    """A function's result. Only a tuple is several columns."""
    row = tuple(map(as_column, values if isinstance(values, tuple) else (values,)))
    if count not in (None, len(row)):
        raise RuntimeError(f"there are {count} column names, but a row of {len(row)} values")
    return row


def stacked(values: Sequence[Any], name: str) -> Any:
    if isinstance(values[0], dict):
        return {key: stacked([each[key] for each in values], name) for key in values[0]}
    try:
        return numpy.array(values)
    except ValueError:
        shapes = list(dict.fromkeys(map(numpy.shape, values)))
        raise RuntimeError(f"batch: the rows of {name!r} differ in shape: {shapes[:4]}") from None


def as_output(column: Any, output_numpy: bool) -> Any:
    if isinstance(column, dict):
        return {key: as_output(value, output_numpy) for key, value in column.items()}
    array = numpy.asarray(column)
    return array if output_numpy or array.dtype.kind in "SU" else Tensor(array)
