"""PyTorch's optimizers as cells, which are called with the gradients."""

from __future__ import annotations

from typing import Any

from trivet import _lazy, optim

from ._cells import OptimizerCell, SGDCell

_own_submodule = _lazy.importer(__name__, {})


def __getattr__(name: str) -> Any:
    original = getattr(optim, name, None)
    if not (isinstance(original, type) and issubclass(original, optim.Optimizer)):
        return _own_submodule(name)
    bases = SGDCell if original is optim.SGD else OptimizerCell, original
    return globals().setdefault(name, type(name, bases, {"__module__": __name__}))
