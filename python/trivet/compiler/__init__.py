"""Graph mode. The Python inside a compiled function runs on every call; only kernels wait."""

from ._explain import Explanation, Flush, explain
from ._regions import compile, disable, is_compiling, is_dynamo_compiling, reset

__all__ = [
    "Explanation",
    "Flush",
    "compile",
    "disable",
    "explain",
    "is_compiling",
    "is_dynamo_compiling",
    "reset",
]
