"""PyTorch's optimizers, which are called with the gradients."""

from __future__ import annotations

from typing import Any

from trivet import _lazy, optim

from ... import _stepping

_own_submodule = _lazy.importer(__name__, {})


def __getattr__(name: str) -> Any:
    original = getattr(optim, name, None)
    if not (isinstance(original, type) and issubclass(original, optim.Optimizer)):
        return _own_submodule(name)
    members = {
        "__module__": __name__,
        "__call__": _stepping.step_with,
        "parameters": property(_stepping.parameters_of),
    }
    return globals().setdefault(name, type(name, (original,), members))
