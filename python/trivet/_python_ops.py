"""What the extension gives its own ops, for those that are written in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from . import _C

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMPY_KEYWORDS = (("axis", "dim"), ("keepdims", "keepdim"))


def _write(result: Any, out: Any) -> Any:
    if not isinstance(result, tuple):
        return _C.clone(result, out=out)
    if not isinstance(out, (tuple, list)) or len(out) != len(result):
        raise TypeError(f"out must be a tuple of {len(result)} tensors")
    return type(result)([_write(*pair) for pair in zip(result, out, strict=True)])


def python_op(function: _Function) -> _Function:
    """Adds `out=`, NumPy's keywords, and overriding by a subclass's `__torch_function__`."""

    @functools.wraps(function)
    def op(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values()) if kwargs else args
        if _C.has_torch_function(given):
            return _C.dispatch_torch_function(op, given, args, kwargs)
        out = kwargs.pop("out", None)
        for numpy_name, name in _NUMPY_KEYWORDS:
            if numpy_name in kwargs and name not in kwargs:
                kwargs[name] = kwargs.pop(numpy_name)
        result = function(*args, **kwargs)
        return result if out is None else _write(result, out)

    return cast(_Function, op)


def method_from(module: str, name: str) -> Callable[..., Any]:
    """A method of tensors that calls a function of a submodule, which is imported only then."""

    def method(*args: Any, **kwargs: Any) -> Any:
        return getattr(import_module(f"{__package__}.{module}"), name)(*args, **kwargs)

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    return method
