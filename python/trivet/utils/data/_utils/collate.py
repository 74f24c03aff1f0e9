"""Turns samples into tensors, keeping the containers that hold them."""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import trivet
from trivet import Tensor

CollateMap = dict[Any, Callable[..., Any]]

# A program's own collate function imports these two.
np_str_obj_array_pattern = re.compile("[SUO]")  # NumPy's kinds of text, and objects
default_collate_err_msg_format = (
    "default_collate: a batch must hold tensors, NumPy arrays, numbers, strings, dicts or lists, "
    "got {}"
)


def _is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")  # without the import, there is no array
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.number, numpy.bool_))


def _mapping_like(example: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    try:
        if not isinstance(example, MutableMapping):
            return type(example)(items)  # type: ignore[call-arg]
        result = copy.copy(example)  # keeps attributes that the constructor would not
        result.update(items)
        return result
    except TypeError:
        return items


def _sequence_like(example: Sequence[Any], items: list[Any]) -> Any:
    kind: Any = type(example)
    if isinstance(example, tuple) and hasattr(example, "_fields"):
        return kind(*items)
    if isinstance(example, tuple) or kind is list:
        return items
    try:
        if not isinstance(example, MutableSequence):
            return kind(items)
        result = copy.copy(example)
        for index, item in enumerate(items):
            result[index] = item
        return result
    except TypeError:
        return items


def default_convert(data: Any) -> Any:
    """Replaces NumPy's arrays and numbers by tensors, at any depth."""
    if _is_numpy(data):
        return data if np_str_obj_array_pattern.match(data.dtype.kind) else trivet.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def _collator_for(sample: Any, functions: CollateMap) -> Callable[..., Any] | None:
    if type(sample) in functions:
        return functions[type(sample)]
    return next((f for kind, f in functions.items() if isinstance(sample, kind)), None)


def collate(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    """Descends through the samples' containers to the types that have a function in the map."""
    first = batch[0]
    if function := _collator_for(first, collate_fn_map or {}):
        return function(batch, collate_fn_map=collate_fn_map)
    if _is_numpy(first):
        return _collate_numpy(batch)
    if isinstance(first, Mapping):
        fields = {key: [sample[key] for sample in batch] for key in first}
        return _mapping_like(
            first,
            {key: collate(field, collate_fn_map=collate_fn_map) for key, field in fields.items()},
        )
    if isinstance(first, Sequence):
        if len(lengths := {len(sample) for sample in batch}) > 1:
            raise RuntimeError(
                f"the samples of a batch must have one length, got {sorted(lengths)}"
            )
        columns = zip(*batch, strict=True)
        return _sequence_like(
            first, [collate(column, collate_fn_map=collate_fn_map) for column in columns]
        )
    raise _unsupported(type(first))


def _unsupported(kind: Any) -> TypeError:
    return TypeError(default_collate_err_msg_format.format(kind))


def _collate_numpy(batch: Sequence[Any]) -> Tensor:
    if np_str_obj_array_pattern.match(batch[0].dtype.kind):
        raise _unsupported(batch[0].dtype)
    if not isinstance(batch[0], sys.modules["numpy"].ndarray):
        return trivet.as_tensor(batch)
    return trivet.stack([trivet.as_tensor(array) for array in batch])


# A program may add its own types.
default_collate_fn_map: CollateMap = {
    Tensor: lambda batch, collate_fn_map: trivet.stack(list(batch)),
    float: lambda batch, collate_fn_map: trivet.tensor(batch, dtype=trivet.float64),
    int: lambda batch, collate_fn_map: trivet.tensor(batch),
    (str, bytes): lambda batch, collate_fn_map: batch,
}


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks the samples' tensors, arrays and numbers along a new first dim."""
    return collate(batch, collate_fn_map=default_collate_fn_map)
