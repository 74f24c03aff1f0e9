"""Calling a module with other tensors than its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from trivet import Tensor

from ..modules.module import Module

__all__ = ["functional_call"]


def _named_tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    yield from module.named_parameters(remove_duplicate=False)
    yield from module.named_buffers(remove_duplicate=False)


def _with_ties(module: Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A tensor with several names is replaced under all of them."""
    ties = defaultdict(list)
    for name, tensor in _named_tensors(module):
        ties[id(tensor)].append(name)
    completed = dict(tensors)
    for names in ties.values():
        given = [tensors[name] for name in names if name in tensors]
        if any(tensor is not given[0] for tensor in given):
            raise ValueError(f"{names} are tied, so they take one value unless tie_weights=False")
        completed.update(dict.fromkeys(names, given[0]) if given else {})
    return completed


@contextmanager
def _replaced(module: Module, path: str, tensors: dict[str, Any], value: Any) -> Iterator[None]:
    """If the module assigns to the name meanwhile, the new value goes to `tensors`."""
    if value is not None and not isinstance(value, Tensor):
        raise TypeError(f"'{path}' must be given a tensor, got {type(value).__name__}")
    parent, _, name = path.rpartition(".")
    owner = module.get_submodule(parent)
    tables: tuple[Any, ...] = (owner._parameters, owner._buffers)
    table = next((table for table in tables if name in table), vars(owner))
    before = {name: table[name]} if name in table else {}
    table[name] = value
    try:
        yield
    finally:
        if path in tensors and table.get(name, value) is not value:
            tensors[path] = table[name]
        table.update(before) if before else table.pop(name, None)


def functional_call(
    module: Module,
    parameters_and_buffers: dict[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls `module` with these tensors, named as in its state dict, in place of its own."""
    given = _with_ties(module, parameters_and_buffers) if tie_weights else parameters_and_buffers
    if strict and (own := {name for name, _ in _named_tensors(module)}) != given.keys():
        raise RuntimeError(
            f"with strict=True the names must be the module's: {sorted(own - given.keys())} are "
            f"missing, and {sorted(given.keys() - own)} are unexpected"
        )
    if not isinstance(args, tuple):
        args = () if args is None else (args,)
    with ExitStack() as replacements:
        for path, value in given.items():
            replacements.enter_context(_replaced(module, path, parameters_and_buffers, value))
        return module(*args, **kwargs or {})
