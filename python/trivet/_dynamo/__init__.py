"""PyTorch's older spellings of `compiler`, which many programs still use."""

from collections.abc import Callable
from typing import Any

from ..compiler import (
    allow_in_graph,
    assume_constant_result,
    compile,
    disable,
    explain,
    is_compiling,
    list_backends,
    reset,
)
from ..compiler._hints import ignore_hint
from . import config, eval_frame
from .eval_frame import OptimizedModule

graph_break = mark_dynamic = maybe_mark_dynamic = mark_static = mark_static_address = ignore_hint

__all__ = [
    "OptimizedModule",
    "allow_in_graph",
    "assume_constant_result",
    "config",
    "disable",
    "eval_frame",
    "explain",
    "graph_break",
    "is_compiling",
    "list_backends",
    "mark_dynamic",
    "mark_static",
    "mark_static_address",
    "maybe_mark_dynamic",
    "optimize",
    "reset",
]


def optimize(
    backend: str | Callable[..., Any] = "inductor", *, nopython: bool = False, **options: Any
) -> Any:
    return compile(backend=backend, fullgraph=nopython, **options)
