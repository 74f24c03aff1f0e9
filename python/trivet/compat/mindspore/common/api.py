"""`jit`, and the marks for MindSpore's compiler that a region has no use for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .... import _C, _lazy


def _as_region(target: Any) -> Any:
    if hasattr(target, "construct"):  # a cell, or a class of them
        target.construct = _as_region(target.construct)
        return target
    if not callable(target):
        raise TypeError(f"jit: expected a function or a cell, got {type(target).__name__}")

    @functools.wraps(target)
    def region(*args: Any, **kwargs: Any) -> Any:
        return _C.call_in_region(target, args, kwargs, True, False)

    return region


def jit(function: Any = None, *options: Any, fn: Any = None, **named_options: Any) -> Any:
    """Runs a function or a cell in graph mode; without one, returns a decorator.

    The options of every MindSpore release steer its compiler, and change nothing here.
    """
    target = fn if function is None else function
    return _as_region if target is None else _as_region(target)


ms_function = jit


def _unmarked(target: Any = None, *options: Any, **named_options: Any) -> Any:
    """The Python in a region runs on every call, so a function or a class needs no mark."""
    return (lambda decorated: decorated) if target is None else target


jit_class = ms_class = lazy_inline = no_inline = constexpr = _unmarked


def mutable(input_data: Any, dynamic_len: bool = False) -> Any:
    """No value is ever compiled in as a constant."""
    return input_data


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """It bounds MindSpore's compiler. A region has only Python's own limit."""


def recompute(
    block: Callable[..., Any], *args: Any, use_reentrant: bool = True, **kwargs: Any
) -> Any:
    """Calls `block`, and again in the backward pass instead of keeping what it computed."""
    from ....utils.checkpoint import checkpoint

    return checkpoint(block, *args, use_reentrant=False, **kwargs)


class JitConfig:
    def __init__(self, jit_level: str = "", exc_mode: str = "auto", **options: Any) -> None:
        self.jit_config_dict = {"jit_level": jit_level, "exc_mode": exc_mode, **options}


__getattr__ = _lazy.importer(__name__, {})
