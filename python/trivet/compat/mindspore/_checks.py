"""Checks of constructor arguments. Each returns the value, or raises as MindSpore does."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any, TypeVar

_Number = TypeVar("_Number", bound=float)


def whole(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an int, got {type(value).__name__}")
    return at_least(int(value), name, least)


def at_least(value: _Number, name: str, least: float = 0) -> _Number:
    if not value >= least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return value


def positive(value: _Number, name: str) -> _Number:
    if not value > 0:
        raise ValueError(f"{name} must be positive, got {value}")
    return value


def fraction(value: _Number, name: str) -> _Number:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, got {value}")
    return value


def one_of(value: Any, name: str, choices: Collection[Any]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def wholes(value: Any, name: str, count: int, least: int = 1) -> tuple[int, ...]:
    """One int stands for `count` equal ones."""
    values = value if isinstance(value, (tuple, list)) else (value,) * count
    if len(values) != count:
        raise ValueError(f"{name} must be one int or {count} of them, got {value}")
    return tuple(whole(item, name, least) for item in values)
