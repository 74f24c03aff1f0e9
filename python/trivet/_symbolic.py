"""Arithmetic on sizes, as it is written for PyTorch's compiler. Here a size is a plain number."""

import math
import operator
from typing import Any


class SymInt:
    """For annotations and `isinstance`. No number is one."""


class SymFloat:
    """For annotations and `isinstance`. No number is one."""


class SymBool:
    """For annotations and `isinstance`. No bool is one."""


# `int` would freeze a traced size, where `math.trunc` keeps its expression.
sym_int, sym_not, sym_sqrt = math.trunc, operator.not_, math.sqrt


def sym_float(a: Any) -> float:
    return a * 1.0


def _promoted(chosen: Any, a: Any, b: Any) -> Any:
    return sym_float(chosen) if isinstance(a, float) or isinstance(b, float) else chosen


def sym_max(a: Any, b: Any) -> Any:
    return _promoted(max(a, b), a, b)


def sym_min(a: Any, b: Any) -> Any:
    return _promoted(min(a, b), a, b)


def sym_sum(*args: Any) -> Any:
    return sum(args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args)


def sym_ite(b: bool, t: Any, f: Any) -> Any:
    return t if b else f
