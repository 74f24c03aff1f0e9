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


def _names_in(package: str, homes: Mapping[str, list[str]]) -> set[str]:
    return {
        name
        for home, patterns in homes.items()
        for name in dir(_submodule(package, home))
        if any(_matches(name, pattern) for pattern in patterns)
    }


def _listing(package: str, homes: Mapping[str, list[str]]) -> list[str]:
    from pkgutil import iter_modules

    members = vars(sys.modules[package])
    submodules = (module.name for module in iter_modules(members.get("__path__", [])))
    public = (name for name in submodules if not name.startswith("_"))
    return [*{*members, *public, *_names_in(package, homes)}]


def importer(package: str, homes: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """Makes a module's `__getattr__`. `homes` lists the names in submodules, as in "*Storage".

    `dir` and `import *` then see those names before their first use.
    """
    members = vars(sys.modules[package])
    if homes:
        members.setdefault("__dir__", lambda: _listing(package, homes))

    def find(name: str) -> Any:
        if name == "__all__" and homes:
            names = {*members, *_names_in(package, homes)}
            return sorted(name for name in names if not name.startswith("_"))
        for home, patterns in homes.items():
            if any(_matches(name, pattern) for pattern in patterns):
                return getattr(_submodule(package, home), name, None)
        is_public = name.isidentifier() and not name.startswith("__")
        return _submodule(package, name) if is_public else None

    def get_attribute(name: str) -> Any:
        value = find(name)
        if value is None:
            raise _absence(package, name, sys._getframe(1))
        if name != "__all__":  # which grows as submodules are imported
            members[name] = value
        return value

    return get_attribute
