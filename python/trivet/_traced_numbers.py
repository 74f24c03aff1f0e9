"""Sizes while a trace runs: numbers that also name the model's value that computes them."""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any

from . import _C


def is_own_code(frame: Any) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] == "trivet"


def _plain(number: Any) -> Any:
    if type(number) is TracedNumber:
        return number._number
    return int(number) if isinstance(number, numbers.Integral) else float(number)


def _compute(op: str, function: Callable[..., Any], *operands: Any) -> Any:
    if not all(isinstance(operand, numbers.Real) for operand in operands):
        return NotImplemented
    return _C.compute_number(function(*map(_plain, operands)), op, operands)


def _method(op: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: _compute(op, function, *operands)


def _both_ways(op: str, function: Callable[..., Any]) -> tuple[Callable[..., Any], ...]:
    return _method(op, function), lambda self, other: _compute(op, function, other, self)


def _reading(reader: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def read(self: TracedNumber, *args: Any, **kwargs: Any) -> Any:
        _C.freeze(self, reader, True)
        return function(self._number, *args, **kwargs)

    return read


def _comparison(function: Callable[..., bool]) -> Callable[..., Any]:
    def compare(self: TracedNumber, other: Any = 0) -> Any:
        if not isinstance(other, numbers.Real):
            return NotImplemented
        # Trivet's own layers compare sizes only to check their arguments.
        if not is_own_code(sys._getframe(1)):
            _C.freeze(self, "a condition", True)
        return function(self._number, _plain(other))

    return compare


def _as_array(number: float, dtype: Any = None, copy: bool | None = None) -> Any:
    import numpy

    return numpy.array(number, dtype)


class TracedNumber:
    """Passes for an int or a float. It derives from neither, because Python would then read its
    digits unasked, as in `0.5 * size` or `range(size)`, and the trace would be wrong in silence.
    """

    __slots__ = ("_number", "_trace", "_value")
    __array_priority__ = 1  # so that `numpy.int64(2) * size` comes here

    def __init__(self, number: float, trace: int, value: int) -> None:
        self._number, self._trace, self._value = number, trace, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._number)

    __add__, __radd__ = _both_ways("add", operator.add)
    __sub__, __rsub__ = _both_ways("sub", operator.sub)
    __mul__, __rmul__ = _both_ways("mul", operator.mul)
    __truediv__, __rtruediv__ = _both_ways("div", operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide", operator.floordiv)
    __mod__, __rmod__ = _both_ways("remainder", operator.mod)
    __pow__, __rpow__ = _both_ways("pow", operator.pow)
    __neg__, __abs__ = _method("neg", operator.neg), _method("abs", abs)
    __floor__, __ceil__ = _method("floor", math.floor), _method("ceil", math.ceil)
    __trunc__ = _method("trunc", math.trunc)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __bool__ = _comparison(operator.ne)

    __index__ = _reading("a loop or an index", operator.index)
    __int__, __float__ = _reading("int()", int), _reading("float() or math", float)
    __round__, __array__ = _reading("round()", round), _reading("NumPy", _as_array)
    __and__ = __rand__ = _reading("&", operator.and_)
    __or__ = __ror__ = _reading("|", operator.or_)
    __xor__ = __rxor__ = _reading("^", operator.xor)

    def __lshift__(self, bits: Any) -> Any:
        return self * 2**bits

    def __rshift__(self, bits: Any) -> Any:
        return self // 2**bits

    def __rlshift__(self, other: Any) -> Any:
        return other * 2**self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __pos__(self) -> TracedNumber:
        return self

    def __deepcopy__(self, memo: Any = None) -> TracedNumber:
        return self

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._number, name)
        _C.freeze(self, name, True)
        return attribute

    def __hash__(self) -> int:
        return hash(self._number)

    def __repr__(self) -> str:
        return repr(self._number)

    def __format__(self, format_spec: str) -> str:
        return format(self._number, format_spec)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self._number), (self._number,)


_C.set_traced_number_class(TracedNumber)
