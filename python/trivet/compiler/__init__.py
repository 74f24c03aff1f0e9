"""Graph mode. The Python inside a compiled function runs on every call; only kernels wait."""

from ._explain import Explanation, Flush, explain
from ._hints import allow_in_graph, is_compiling, list_backends
from ._hints import ignore_hint as cudagraph_mark_step_begin
from ._regions import compile, disable, reset
from ._stance import set_stance

assume_constant_result = allow_in_graph
is_dynamo_compiling = is_exporting = is_compiling

__all__ = [
    "Explanation",
    "Flush",
    "allow_in_graph",
    "assume_constant_result",
    "compile",
    "cudagraph_mark_step_begin",
    "disable",
    "explain",
    "is_compiling",
    "is_dynamo_compiling",
    "is_exporting",
    "list_backends",
    "reset",
    "set_stance",
]
