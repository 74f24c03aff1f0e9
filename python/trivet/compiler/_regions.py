"""Turns functions and modules into regions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

from .. import _C
from ..nn import Module
from ._stance import set_stance

MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


def _call_in_region(
    target: Any, args: tuple[Any, ...], kwargs: dict[str, Any], records: bool, fullgraph: bool
) -> Any:
    records = records and set_stance.current != "force_eager"
    return _C.call_in_region(target, args, kwargs, records, fullgraph)


class OptimizedModule(Module):
    """A module as a region. It has PyTorch's name for the original, which checkpoints spell out."""

    def __init__(self, module: Module, records: bool, fullgraph: bool) -> None:
        state = vars(Module()) | {"_region_options": (records, fullgraph)}
        del state["training"]
        self.__dict__.update(state)
        self._modules["_orig_mod"] = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _call_in_region(self._orig_mod, args, kwargs, *self._region_options)

    def _is_own(self, name: str) -> bool:
        return name == "_orig_mod" or name in self.__dict__ or hasattr(type(self), name)

    def __getattr__(self, name: str) -> Any:
        original = self.__dict__.get("_modules", {}).get("_orig_mod")
        if original is None:  # while it is being unpickled
            raise AttributeError(name)
        return original if name == "_orig_mod" else getattr(original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_own(name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_own(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._orig_mod)


def _as_region(target: Any, records: bool, fullgraph: bool) -> Any:
    if isinstance(target, Module):
        return OptimizedModule(target, records, fullgraph)
    if isinstance(target, MethodType):  # it stays one, so that a deep copy binds it to the copy
        return MethodType(_as_region(target.__func__, records, fullgraph), target.__self__)
    if isinstance(target, (staticmethod, classmethod)):
        return type(target)(_as_region(target.__func__, records, fullgraph))
    if isinstance(target, type) and issubclass(target, Module):
        target.__call__ = _as_region(target.__call__, records, fullgraph)  # type: ignore[method-assign]
        return target
    if not callable(target):
        raise TypeError(f"expected a function or a module, got {type(target).__name__}")

    @functools.wraps(target)
    def region(*args: Any, **kwargs: Any) -> Any:
        return _call_in_region(target, args, kwargs, records, fullgraph)

    return region


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    shapes_spec: Any = None,
) -> Any:
    """Runs a function or a module in graph mode; without one, returns a decorator.

    With `fullgraph`, reading a tensor that is still waiting to be computed is an error. The other
    options steer PyTorch's compiler and change nothing here: new shapes just make new plans.
    """
    if mode is not None and options is not None:
        raise RuntimeError("compile: give either mode or options, not both")
    if mode is not None and mode not in MODES:
        raise RuntimeError(f"compile: mode must be one of {', '.join(MODES)}, got {mode!r}")
    if callable(backend):
        raise NotImplementedError("compile: a custom backend needs an FX graph, which Trivet lacks")

    def decorate(target: Any) -> Any:
        return target if disable else _as_region(target, records=True, fullgraph=fullgraph)

    return decorate if model is None else decorate(model)


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Runs a function or a module eagerly, along with all it calls that is not compiled itself."""
    decorate = functools.partial(_as_region, records=False, fullgraph=False)
    return decorate if fn is None else decorate(fn)


def reset() -> None:
    """Forgets the cached plans."""
    _C.clear_plan_cache()
