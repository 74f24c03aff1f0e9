"""Imports a package's submodules at their first use, which keeps `import trivet` quick."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def _submodule(package: str, name: str) -> Any:
    try:
        return import_module(f"{package}.{name}")
    except ModuleNotFoundError as error:
        if not f"{package}.{name}.".startswith(f"{error.name}."):
            raise
        return None


def importer(package: str, homes: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """Makes a module's `__getattr__`. `homes` lists the names, or "*suffix", of submodules."""

    def find(name: str) -> Any:
        for home, patterns in homes.items():
            if any(name.endswith(p[1:]) if p[0] == "*" else name == p for p in patterns):
                return getattr(_submodule(package, home), name, None)
        is_public = name.isidentifier() and not name.startswith("__")
        return _submodule(package, name) if is_public else None

    def get_attribute(name: str) -> Any:
        value = find(name)
        if value is None:
            known_as = package.removeprefix("trivet.compat.")
            raise AttributeError(f"module '{known_as}' has no attribute '{name}': Trivet lacks it")
        setattr(sys.modules[package], name, value)
        return value

    return get_attribute
