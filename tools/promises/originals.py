"""Prints the public names of the modules that it is given, and those of their classes.

It runs under real PyTorch and real MindSpore, which so decide what is public in Trivet.
"""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


def is_offered(module: ModuleType, value: Any) -> bool:
    """As opposed to being imported for the module's own use."""
    home = getattr(value, "__module__", None) or module.__name__
    if inspect.isclass(value) and not hasattr(module, "__path__"):
        return home == module.__name__
    return home.partition(".")[0] == module.__name__.partition(".")[0]


def public_names(module: Any) -> Iterator[str]:
    listed = getattr(module, "__all__", None)
    is_package = hasattr(module, "__path__")
    for name in {*(listed or []), *(dir(module) if is_package or not listed else [])}:
        value = getattr(module, name, module)
        if name.startswith("_") or inspect.ismodule(value):
            continue
        if name in (listed or []) or is_offered(module, value):
            members = dir(value) if inspect.isclass(value) else []
            yield name
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


def main() -> None:
    for path in sys.argv[1:]:
        try:
            module = pkgutil.resolve_name(path)
        except (AttributeError, ImportError):
            continue
        for name in public_names(module):
            print(f"{path}:{name}")


if __name__ == "__main__":
    main()
