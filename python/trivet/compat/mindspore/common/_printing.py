"""A tensor's `repr`, as MindSpore writes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

_LONGEST_VECTOR = 1000
_LONGEST_DIM = 6  # of a tensor with several
_EDGE = 3
_ITEMS_PER_LINE = 24


def _formatter(array: Any) -> Callable[[Any], str]:
    if array.dtype.kind == "f":
        spec = "11.4e" if array.dtype.itemsize == 2 else "15.8e"
        return lambda number: format(float(number), spec)
    if array.dtype.kind == "c":
        return lambda number: f"{number.real:g}{number.imag:+g}j"
    width = 5 if array.dtype.kind == "b" else max(len(str(n)) for n in (array.min(), array.max()))
    return lambda number: str(number).rjust(width)


def _vector(items: Any, longest: int, text_of: Callable[[Any], str]) -> str:
    def joined(part: Any) -> str:
        return ", ".join(map(text_of, part))

    if len(items) > longest:
        return f"[{joined(items[:_EDGE])} ... {joined(items[-_EDGE:])}]"
    lines = [joined(items[i : i + _ITEMS_PER_LINE]) for i in range(0, len(items), _ITEMS_PER_LINE)]
    return "[" + ", \n ".join(lines) + "]"


def _nested(array: Any, depth: int, text_of: Callable[[Any], str]) -> str:
    if array.ndim == 1:
        return _vector(array, _LONGEST_DIM if depth else _LONGEST_VECTOR, text_of)
    new_line = "\n" + " " * (depth + 1)

    def joined(part: Any) -> str:
        return f",{new_line}".join(_nested(row, depth + 1, text_of) for row in part)

    if len(array) > _LONGEST_DIM:
        return f"[{joined(array[:_EDGE])},{new_line}...{new_line}{joined(array[-_EDGE:])}]"
    return f"[{joined(array)}]"


def represent(tensor: Any) -> str:
    array = tensor.asnumpy()
    if array.size == 0:
        value = ""
    elif array.ndim == 0:
        value = format(array.item(), "g" if array.dtype.kind in "fc" else "")
    else:
        value = _nested(array, 0, _formatter(array))
    gap = "\n" if array.ndim > 1 else " "
    return f"Tensor(shape={list(array.shape)}, dtype={tensor.dtype}, value={gap}{value})"
