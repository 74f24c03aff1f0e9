"""The classes and functions that a file may name when it is loaded weights-only."""

import codecs
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import trivet

from .. import _utils, storage
from ._class_paths import Path, loaded_path, own_path

# An object, or an object with the dotted path that files know it by.
SafeGlobal = Callable[..., Any] | tuple[Callable[..., Any], str]

# With the types of the arguments that pickling gives them. With others they could allocate
# without bound, as in `bytearray(10**12)`. Tensor and storage classes are named, never called.
CONSTRUCTORS: dict[Callable[..., Any], tuple[type, ...]] = {
    set: (list,),
    frozenset: (list,),
    bytes: (),
    bytearray: (bytes, str),
    complex: (float,),
    OrderedDict: (list,),
    Counter: (dict,),
    codecs.encode: (str,),
    trivet.Size: (tuple,),
    trivet.Tensor: (),
    **{getattr(storage, name): () for name in storage.__all__},
}

_added: list[SafeGlobal] = []


def add_safe_globals(safe_globals: Iterable[SafeGlobal]) -> None:
    _added.extend(entry for entry in safe_globals if entry not in _added)


def get_safe_globals() -> list[SafeGlobal]:
    return list(_added)


def clear_safe_globals() -> None:
    _added.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[SafeGlobal]) -> Iterator[None]:
    """Allows these inside a `with` block."""
    new = [entry for entry in safe_globals if entry not in _added]
    add_safe_globals(new)
    try:
        yield
    finally:
        _added[:] = [entry for entry in _added if entry not in new]


def _with_path(entry: SafeGlobal) -> tuple[Path, Any]:
    if isinstance(entry, tuple):
        module, _, name = entry[1].rpartition(".")
        return loaded_path((module, name)), entry[0]
    return own_path(entry, getattr(entry, "__qualname__", entry.__name__)), entry


@cache
def _built_in() -> dict[Path, Any]:
    rebuilders = [value for name, value in vars(_utils).items() if name.startswith("_rebuild_")]
    classes: list[type] = [trivet.device, trivet.nn.Parameter]
    allowed = dict(map(_with_path, [*CONSTRUCTORS, *rebuilders, *classes]))
    dtypes = {
        name: value for name, value in vars(trivet).items() if isinstance(value, trivet.dtype)
    }
    return allowed | {("trivet", name): dtype for name, dtype in dtypes.items()}


def allowed_globals() -> dict[Path, Any]:
    return _built_in() | dict(map(_with_path, _added))


def is_lacking(path: Path) -> bool:
    """Whether this is a kind of tensor that Trivet does not have, which no setting would load."""
    holder = {"trivet": trivet, "trivet._utils": _utils}.get(path[0])
    return holder is not None and path[1] not in vars(holder)
