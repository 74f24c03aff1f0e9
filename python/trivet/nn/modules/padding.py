"""Padding of the last one to three dims. Amounts come in pairs, from the last dim."""

from __future__ import annotations

from trivet import Tensor

from .. import functional as F
from ..common_types import Sizes
from .module import Module
from .utils import as_tuple, check_rank, settings


class _PadNd(Module):
    _num_spatial_dims: int
    _pad_mode: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = as_tuple(padding, 2 * self._num_spatial_dims)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._pad_mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return settings(self, "padding", "value")


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class ConstantPad1d(_ConstantPadNd):
    _num_spatial_dims = 1


class ConstantPad2d(_ConstantPadNd):
    _num_spatial_dims = 2


class ConstantPad3d(_ConstantPadNd):
    _num_spatial_dims = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    _num_spatial_dims = 1


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    _num_spatial_dims = 2


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    _num_spatial_dims = 3


class ReflectionPad1d(_PadNd):
    _num_spatial_dims, _pad_mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    _num_spatial_dims, _pad_mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    _num_spatial_dims, _pad_mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    _num_spatial_dims, _pad_mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    _num_spatial_dims, _pad_mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    _num_spatial_dims, _pad_mode = 3, "replicate"


class _CircularPadNd(_PadNd):
    _pad_mode = "circular"

    def forward(self, input: Tensor) -> Tensor:
        check_rank(input, "the input", self._num_spatial_dims + 1, self._num_spatial_dims + 2)
        return super().forward(input)


class CircularPad1d(_CircularPadNd):
    _num_spatial_dims = 1


class CircularPad2d(_CircularPadNd):
    _num_spatial_dims = 2


class CircularPad3d(_CircularPadNd):
    _num_spatial_dims = 3
