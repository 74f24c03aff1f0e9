"""Offers the functions of one of Trivet's modules for MindSpore's tensors."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from trivet import _lazy

from ..common.tensor import through_plain_tensors


def functions_of(source: Any, module: str) -> Callable[[str], Any]:
    """Makes the `__getattr__` of `module`."""
    own_submodule = _lazy.importer(module, {})

    def get_attribute(name: str) -> Any:
        function = None if name.startswith("_") else getattr(source, name, None)
        if not callable(function) or isinstance(function, type):
            return own_submodule(name)
        if isinstance(function, FunctionType):  # an op keeps its arguments' class by itself
            function = through_plain_tensors(function)
        setattr(sys.modules[module], name, function)
        return function

    return get_attribute
