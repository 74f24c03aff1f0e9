"""Trivet's dtypes under MindSpore's names. Each equals Trivet's own, and every op takes it."""

from __future__ import annotations

import builtins
from typing import Any

from .... import _C, _lazy


class Type(_C.dtype):
    def __init__(self, original: _C.dtype, printed: str) -> None:
        super().__init__(original)
        self._original, self._printed = original, printed
        self._name = printed.lower()
        _RENAMED[original] = self

    def __eq__(self, other: object) -> builtins.bool:
        return other is self or other is self._original

    def __hash__(self) -> builtins.int:
        return hash(self._original)

    def __str__(self) -> str:
        return self._printed

    def __repr__(self) -> str:
        return f"mindspore.{self._name}"

    def __reduce__(self) -> str:
        return self._name


_RENAMED: dict[_C.dtype, Type] = {}

bool = bool_ = Type(_C.bool, "Bool")
int8 = byte = Type(_C.int8, "Int8")
int16 = short = Type(_C.int16, "Int16")
int32 = intc = int = Type(_C.int32, "Int32")
int64 = intp = long = int_ = Type(_C.int64, "Int64")
uint8 = ubyte = Type(_C.uint8, "UInt8")
uint16 = ushort = Type(_C.uint16, "UInt16")
uint32 = uintc = Type(_C.uint32, "UInt32")
uint64 = uintp = Type(_C.uint64, "UInt64")
float16 = half = Type(_C.float16, "Float16")
bfloat16 = Type(_C.bfloat16, "BFloat16")
float32 = single = float = Type(_C.float32, "Float32")
float64 = double = float_ = Type(_C.float64, "Float64")
complex64 = cfloat = Type(_C.complex64, "Complex64")
complex128 = cdouble = Type(_C.complex128, "Complex128")

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, float32, float64, bfloat16)
complex_type = (complex64, complex128)
number_type = (*int_type, *uint_type, *float_type, *complex_type)

_BY_NAME = {dtype._name: dtype for dtype in _RENAMED.values()}
_OF_PYTHON_TYPE = {
    builtins.bool: bool_,
    builtins.int: int64,
    builtins.float: float64,
    builtins.complex: complex128,
}


def dtype_to_nptype(type_: Type) -> Any:
    import numpy

    return numpy.dtype(_RENAMED[type_]._name).type


def dtype_to_pytype(type_: Type) -> type:
    if type_.is_complex:
        return builtins.complex
    if type_.is_floating_point:
        return builtins.float
    return builtins.bool if type_ == bool_ else builtins.int


def pytype_to_dtype(obj: Any) -> Type:
    """Takes a dtype, one of NumPy's or its name, or a type of Python's numbers."""
    if found := _RENAMED.get(obj) or _OF_PYTHON_TYPE.get(obj) or _BY_NAME.get(obj):
        return found
    import numpy

    if found := _BY_NAME.get(numpy.dtype(obj).name):
        return found
    raise TypeError(f"a tensor holds only numbers, got the type {obj!r}")


def get_py_obj_dtype(obj: Any) -> Type:
    return pytype_to_dtype(obj if isinstance(obj, type) else getattr(obj, "dtype", type(obj)))


__all__ = [
    *(name for name, value in list(globals().items()) if isinstance(value, Type)),
    *("Type", "dtype_to_nptype", "dtype_to_pytype", "get_py_obj_dtype", "pytype_to_dtype"),
]
__getattr__ = _lazy.importer(__name__, {})
