"""The ranges of the dtypes."""

from __future__ import annotations

from typing import Any

from . import _C

_FRACTION_BITS = {_C.float16: 10, _C.bfloat16: 7, _C.float32: 23, _C.float64: 52}
# Trivet lacks these, but libraries ask for their ranges at import. Each has its fraction bits, its
# largest number and its lowest exponent.
_FLOAT8 = {"torch.float8_e4m3fn": (3, 448.0, -6), "torch.float8_e5m2": (2, 57344.0, -14)}


def _format_of(dtype: _C.dtype) -> tuple[int, float, int]:
    if not dtype.is_floating_point:
        raise TypeError(f"finfo needs a floating-point dtype, got {dtype}; use iinfo")
    fraction_bits = _FRACTION_BITS[dtype]
    highest_exponent = 2 ** (8 * dtype.itemsize - fraction_bits - 2) - 1
    return fraction_bits, (2 - 2.0**-fraction_bits) * 2.0**highest_exponent, 1 - highest_exponent


class _Limits:
    """The attributes named in `_SHOWN` make the repr."""

    _SHOWN: tuple[str, ...]

    def __init__(self, dtype: _C.dtype) -> None:
        self.bits = 8 * dtype.itemsize
        self.dtype = str(dtype).removeprefix("torch.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = "".join(f"{name}={getattr(self, name):g}, " for name in self._SHOWN)
        return f"{type(self).__name__}({fields}dtype={self.dtype})"


class finfo(_Limits):
    _SHOWN = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")

    def __init__(self, type: Any = None) -> None:
        dtype = _C.get_default_dtype() if type is None else type
        if repr(dtype) not in _FLOAT8:
            dtype = _C.promote_types(dtype, dtype).to_real()
        fraction_bits, self.max, lowest_exponent = _FLOAT8.get(repr(dtype)) or _format_of(dtype)
        super().__init__(dtype)
        self.eps = 2.0**-fraction_bits
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0**lowest_exponent
        decimal_digits = len(str(2**fraction_bits)) - 1
        self.resolution = 10.0**-decimal_digits


class iinfo(_Limits):
    _SHOWN = ("min", "max")

    def __init__(self, type: Any) -> None:
        dtype = _C.promote_types(type, type)
        if dtype.is_floating_point or dtype.is_complex or dtype is _C.bool:
            raise TypeError(f"iinfo needs an integer dtype, got {dtype}")
        super().__init__(dtype)
        self.max: int = 2 ** (self.bits - dtype.is_signed) - 1
        self.min: int = -self.max - 1 if dtype.is_signed else 0
