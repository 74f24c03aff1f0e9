"""Helpers that layers share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import trivet

from ..parameter import Parameter


def as_tuple(value: Any, length: int) -> tuple[Any, ...]:
    """One number stands for `length` equal ones."""
    return tuple(value) if isinstance(value, Iterable) else (value,) * length


def _ntuple(length: int) -> partial[tuple[Any, ...]]:
    return partial(as_tuple, length=length)


# PyTorch's spellings, which programs import for their own layers.
_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


def _reverse_repeat_tuple(t: Iterable[int], n: int) -> tuple[int, ...]:
    return tuple(item for item in reversed(tuple(t)) for _ in range(n))


def new_parameter(sizes: Any, device: Any, dtype: Any, wanted: bool = True) -> Any:
    """A parameter whose values are yet to be set, or None unless it is `wanted`."""
    return Parameter(trivet.empty(sizes, device=device, dtype=dtype)) if wanted else None


def settings(module: object, *names: str) -> str:
    """Attributes as "name=value", for `extra_repr`."""
    return ", ".join(f"{name}={getattr(module, name)}" for name in names)


def unusual(module: object, **defaults: object) -> list[str]:
    """The names of the attributes that differ from their defaults."""
    return [name for name, default in defaults.items() if getattr(module, name) != default]


def check_rank(tensor: trivet.Tensor, name: str, *ranks: int) -> None:
    if tensor.dim() not in ranks:
        expected = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(f"{name} must be {expected}, got sizes {list(tensor.shape)}")


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Strips a prefix such as "module." from the keys, in place."""
    for key in list(state_dict):
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
    metadata = getattr(state_dict, "_metadata", {})
    for key in list(metadata):
        metadata[f"{key}.".removeprefix(prefix)[:-1]] = metadata.pop(key)
