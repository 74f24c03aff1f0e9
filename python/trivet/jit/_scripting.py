"""TorchScript is a subset of Python, so what a program asks to have scripted runs as it is."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

_Target = TypeVar("_Target")


def script(obj: _Target, *args: Any, **kwargs: Any) -> _Target:
    """Returns `obj`. To save a model, trace it."""
    return obj


def _unchanged(fn: _Target) -> _Target:
    return fn


export = unused = script_method = _unchanged
script_if_tracing = _script_if_tracing = _overload_method = _unchanged


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else _unchanged


def annotate(the_type: Any, the_value: _Target) -> _Target:
    return the_value


def is_scripting() -> bool:
    return False


def freeze(mod: Any, preserved_attrs: Any = None, optimize_numerics: bool = True) -> Any:
    """Returns a copy that no gradient reaches. Graph mode optimizes it like any other."""
    from copy import deepcopy

    if mod.training:
        raise RuntimeError("jit.freeze: the module must be in evaluation mode; call eval() first")
    return deepcopy(mod).requires_grad_(False)


def optimize_for_inference(mod: Any, other_methods: Any = None) -> Any:
    return freeze(mod.eval())


def optimized_execution(should_optimize: bool) -> AbstractContextManager[None]:
    return nullcontext()
