"""One module a family of ops, each with a list `CASES`. notation.py says how a case is written."""

import pkgutil
from importlib import import_module

from ..notation import Case


def all_cases() -> list[Case]:
    families = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]
    return [case for name in families for case in import_module(f"{__name__}.{name}").CASES]
