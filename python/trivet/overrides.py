"""Lets a Python function take part in the `__torch_function__` protocol."""

from collections.abc import Callable, Iterable
from typing import Any

from . import _C
from ._C import has_torch_function

__all__ = [
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
]


def has_torch_function_variadic(*args: Any) -> bool:
    return has_torch_function(args)


has_torch_function_unary = has_torch_function_variadic


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    return _C.dispatch_torch_function(public_api, relevant_args, args, kwargs)


def is_tensor_like(inp: Any) -> bool:
    return hasattr(type(inp), "__torch_function__")
