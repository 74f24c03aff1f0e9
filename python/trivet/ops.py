"""The custom ops, as `ops.namespace.name`. `library` defines them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ._custom_op import OPERATORS, Operator

__all__ = ["load_library"]


class _Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, name: str) -> Operator:
        qualified = f"{vars(self).get('name')}::{name}"
        if qualified not in OPERATORS:
            raise AttributeError(f"no library has defined the op {qualified}, and Trivet lacks it")
        return OPERATORS[qualified]


def _definer_of(path: str) -> Callable[[], None] | None:
    folder, file = os.path.split(path)
    if os.path.basename(folder) != "torchvision":
        return None
    from .compat import torchvision

    return torchvision.LIBRARIES.get(file.partition(".")[0])


def load_library(path: str | os.PathLike[str]) -> None:
    """Opens nothing, since the file is linked to PyTorch. Trivet has its own ops for a few."""
    define_ops = _definer_of(os.fspath(path))
    if define_ops is None:
        raise OSError(f"Trivet cannot load {path}, which is compiled for PyTorch")
    define_ops()


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Namespace(name)
