"""Imports a package's submodules at their first use, which keeps `import trivet` quick.

The same hook tells a program that asks for an absent name that Trivet lacks it.
"""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from types import FrameType
from typing import Any

from ._out_of_scope import verdict_on


def _submodule(package: str, name: str) -> Any:
    if "__path__" not in vars(sys.modules[package]):
        return None
    try:
        return import_module(f"{package}.{name}")
    except ModuleNotFoundError as error:
        if not f"{package}.{name}.".startswith(f"{error.name}."):
            raise
        return None


def _matches(name: str, pattern: str) -> bool:
    start, star, end = pattern.partition("*")
    return name.startswith(start) and name.endswith(end) if star else name == pattern


def _runs_from_import(frame: FrameType) -> bool:
    from opcode import opmap

    return frame.f_code.co_code[frame.f_lasti] == opmap["IMPORT_FROM"]


def _absence(module: str, name: str, asker: FrameType) -> Exception:
    known_as = module.removeprefix("trivet.compat.")
    verdict = verdict_on(name)
    # `from module import name` would replace an AttributeError's message with Python's own.
    if _runs_from_import(asker) and not name.startswith("__"):
        message = f"cannot import name '{name}' from '{known_as}': {verdict}"
        return ImportError(message, name=module)
    return AttributeError(f"module '{known_as}' has no attribute '{name}': {verdict}")


def importer(package: str, homes: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """Makes a module's `__getattr__`. `homes` lists the names in submodules, as in "*Storage"."""

    def find(name: str) -> Any:
        for home, patterns in homes.items():
            if any(_matches(name, pattern) for pattern in patterns):
                return getattr(_submodule(package, home), name, None)
        is_public = name.isidentifier() and not name.startswith("__")
        return _submodule(package, name) if is_public else None

    def get_attribute(name: str) -> Any:
        value = find(name)
        if value is None:
            raise _absence(package, name, sys._getframe(1))
        setattr(sys.modules[package], name, value)
        return value

    return get_attribute
