"""Layers that pad. All but `Pad` list the sides of the last dim first."""

from __future__ import annotations

from typing import Any

from trivet import _C

from ... import _checks, ops
from ..._windows import pad_sides
from ..cell import Cell
from ._support import Function


class Pad(Cell):
    """`paddings` has a pair of sides for each dim, from the first."""

    def __init__(self, paddings: Any, mode: str = "CONSTANT") -> None:
        super().__init__()
        self.paddings = [_checks.wholes(pair, "Pad: paddings", 2, least=0) for pair in paddings]
        self.mode = _checks.one_of(mode, "Pad: mode", ("CONSTANT", "REFLECT", "SYMMETRIC"))

    def construct(self, x: Any) -> Any:
        if x.ndim != len(self.paddings):
            raise ValueError(f"Pad: the input must have {len(self.paddings)} dims, got {x.shape}")
        if self.mode == "CONSTANT":
            return pad_sides(x, [(before, after) for before, after in self.paddings])
        return ops.MirrorPad(self.mode)(x, self.paddings)


class _PadNd(Function):
    _rank: int
    _mode = "constant"

    def __init__(self, padding: Any, value: float | None = None) -> None:
        sides = padding if isinstance(padding, (tuple, list)) else (padding,) * 2 * self._rank
        super().__init__(_C.nn.pad, padding=sides, mode=self._mode, value=value)


class ConstantPad1d(_PadNd):
    _rank = 1


class ConstantPad2d(_PadNd):
    _rank = 2


class ConstantPad3d(_PadNd):
    _rank = 3


class ReflectionPad1d(_PadNd):
    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    _rank, _mode = 3, "replicate"


class ZeroPad2d(_PadNd):
    _rank = 2
