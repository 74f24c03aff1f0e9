"""TorchScript is a subset of Python, so what a program asks to have scripted runs as it is."""

from __future__ import annotations

import builtins
import types
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

_Target = TypeVar("_Target")


def script(obj: _Target, *args: Any, **kwargs: Any) -> _Target:
    """Returns `obj`. To save a model, trace it."""
    return obj


def _unchanged(fn: _Target) -> _Target:
    return fn


export = interface = unused = script_method = _unchanged
script_if_tracing = _script_if_tracing = _overload_method = _unchanged


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else _unchanged


def annotate(the_type: Any, the_value: _Target) -> _Target:
    return the_value


def Attribute(value: _Target, type: Any) -> _Target:
    """The value itself, which is what a scripted module's attribute reads as."""
    return value


def isinstance(obj: Any, target_type: Any) -> bool:
    """Also looks inside containers, for a type such as `Optional[List[Tensor]]`."""
    if builtins.isinstance(target_type, tuple):
        return any(isinstance(obj, choice) for choice in target_type)
    container, items = typing.get_origin(target_type), typing.get_args(target_type)
    if container is None:
        return target_type is Any or builtins.isinstance(obj, target_type)
    if container in (typing.Union, types.UnionType):
        return isinstance(obj, items)
    if not builtins.isinstance(obj, container):
        return False
    if not items:
        raise RuntimeError(f"jit.isinstance: {target_type} must name the type of its items")
    if container is tuple and items[1:] != (...,):
        return len(obj) == len(items) and all(map(isinstance, obj, items))
    kind = tuple[items] if container is dict else items[0]  # type: ignore[valid-type]
    return all(isinstance(item, kind) for item in (obj.items() if container is dict else obj))


class Future(Generic[_Target]):
    """What `fork` returns. The work is done by then, as in PyTorch's eager mode."""

    def __init__(self, result: _Target) -> None:
        self._result = result

    def wait(self) -> _Target:
        return self._result

    value = wait


def fork(func: Callable[..., _Target], *args: Any, **kwargs: Any) -> Future[_Target]:
    return Future(func(*args, **kwargs))


def wait(future: Future[_Target]) -> _Target:
    return future.wait()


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
