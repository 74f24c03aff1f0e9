"""A model takes and gives a flat list of tensors. A nesting says how Python arranges them.

It is kept in files as JSON: "tensor", {"tuple": [...]}, {"list": [...]}, {"dict": [[key, ...]]},
or {"value": ...} for anything that is not a tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._tensor import Tensor

TENSOR = "tensor"
_PLAIN = (bool, int, float, str, type(None))


def map_leaves(function: Callable[[str, Any], Any], value: Any, path: str) -> Any:
    """Rebuilds the containers in `value`. A leaf's path is like "state.0"."""
    if isinstance(value, Mapping):
        return {key: map_leaves(function, item, f"{path}.{key}") for key, item in value.items()}
    if not isinstance(value, (tuple, list)):
        return function(path, value)
    items = [map_leaves(function, item, f"{path}.{i}") for i, item in enumerate(value)]
    if hasattr(value, "_make"):
        return value._make(items)
    return items if isinstance(value, list) else tuple(items)


def nesting_of(value: Any, tensors: list[Tensor]) -> Any:
    """Also appends the tensors that it meets."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return TENSOR
    if isinstance(value, Mapping):
        return {"dict": [[_key(key), nesting_of(item, tensors)] for key, item in value.items()]}
    if isinstance(value, (tuple, list)):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [nesting_of(item, tensors) for item in value]}
    return {"value": value if type(value) in _PLAIN else f"<{type(value).__name__}>"}


def _key(key: Any) -> Any:
    return key if isinstance(key, _PLAIN) else str(key)


def nested(nesting: Any, tensors: Iterator[Any]) -> Any:
    if nesting == TENSOR:
        return next(tensors)
    ((kind, content),) = nesting.items()
    if kind == "value":
        return content
    if kind == "dict":
        return {key: nested(item, tensors) for key, item in content}
    return {"tuple": tuple, "list": list}[kind]([nested(item, tensors) for item in content])


def take_tensors(nesting: Any, value: Any, path: str) -> Iterator[Tensor]:
    """The tensors of an argument, which must be arranged as the example was."""
    if nesting == TENSOR:
        if not isinstance(value, Tensor):
            raise TypeError(f"the input '{path}' must be a tensor, got {type(value).__name__}")
        yield value
        return
    ((kind, content),) = nesting.items()
    if kind == "value":
        if nesting_of(value, []) != nesting:
            raise RuntimeError(f"the model was traced with {path}={content!r}, got {value!r}")
    elif kind == "dict":
        given = {_key(key): value[key] for key in value} if isinstance(value, Mapping) else {}
        for key, item in content:
            if key not in given:
                raise TypeError(f"the input '{path}' must be a dict with the key {key!r}")
            yield from take_tensors(item, given[key], f"{path}.{key}")
    else:
        if not isinstance(value, (tuple, list)) or len(value) != len(content):
            raise TypeError(f"the input '{path}' must be a {kind} of {len(content)} items")
        for i, item in enumerate(content):
            yield from take_tensors(item, value[i], f"{path}.{i}")
