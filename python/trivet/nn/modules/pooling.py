"""Maxima and averages over sliding or adaptive windows, in one to three spatial dims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trivet import Tensor

from .. import functional as F
from ..common_types import OptionalSizes, Sizes
from .module import Module
from .utils import as_tuple, settings


class _MaxPoolNd(Module):
    _num_spatial_dims: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Any:
        pool = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[self._num_spatial_dims - 1]
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        return pool(input, *window, self.ceil_mode, self.return_indices)

    def extra_repr(self) -> str:
        return settings(self, "kernel_size", "stride", "padding", "dilation", "ceil_mode")


class _MaxUnpoolNd(Module):
    """Puts maxima back where they came from, among zeros."""

    _num_spatial_dims: int

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size = as_tuple(kernel_size, self._num_spatial_dims)
        self.stride = as_tuple(kernel_size if stride is None else stride, self._num_spatial_dims)
        self.padding = as_tuple(padding, self._num_spatial_dims)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        unpool = (F.max_unpool1d, F.max_unpool2d, F.max_unpool3d)[self._num_spatial_dims - 1]
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)

    def extra_repr(self) -> str:
        return settings(self, "kernel_size", "stride", "padding")


class _AvgPoolNd(Module):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def _window(self) -> tuple[Sizes, Sizes, Sizes, bool, bool]:
        return self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad

    def extra_repr(self) -> str:
        return settings(self, "kernel_size", "stride", "padding")


class _LPPoolNd(Module):
    """The p-norm of each window."""

    _num_spatial_dims: int

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        pool = (F.lp_pool1d, F.lp_pool2d, F.lp_pool3d)[self._num_spatial_dims - 1]
        return pool(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)

    def extra_repr(self) -> str:
        return settings(self, "norm_type", "kernel_size", "stride", "ceil_mode")


class _AdaptiveMaxPoolNd(Module):
    _num_spatial_dims: int

    def __init__(self, output_size: OptionalSizes, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        pool = (F.adaptive_max_pool1d, F.adaptive_max_pool2d, F.adaptive_max_pool3d)[
            self._num_spatial_dims - 1
        ]
        return pool(input, self.output_size, self.return_indices)

    def extra_repr(self) -> str:
        return settings(self, "output_size")


class _AdaptiveAvgPoolNd(Module):
    _num_spatial_dims: int

    def __init__(self, output_size: OptionalSizes) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        pool = (F.adaptive_avg_pool1d, F.adaptive_avg_pool2d, F.adaptive_avg_pool3d)[
            self._num_spatial_dims - 1
        ]
        return pool(input, self.output_size)

    def extra_repr(self) -> str:
        return settings(self, "output_size")


class AvgPool1d(_AvgPoolNd):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        stride = None if stride is None else as_tuple(stride, 1)
        super().__init__(
            as_tuple(kernel_size, 1), stride, as_tuple(padding, 1), ceil_mode, count_include_pad
        )
        del self.divisor_override

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, *self._window())


class AvgPool2d(_AvgPoolNd):
    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool2d(input, *self._window(), self.divisor_override)


class AvgPool3d(_AvgPoolNd):
    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool3d(input, *self._window(), self.divisor_override)


class MaxPool1d(_MaxPoolNd):
    _num_spatial_dims = 1


class MaxPool2d(_MaxPoolNd):
    _num_spatial_dims = 2


class MaxPool3d(_MaxPoolNd):
    _num_spatial_dims = 3


class MaxUnpool1d(_MaxUnpoolNd):
    _num_spatial_dims = 1


class MaxUnpool2d(_MaxUnpoolNd):
    _num_spatial_dims = 2


class MaxUnpool3d(_MaxUnpoolNd):
    _num_spatial_dims = 3


class LPPool1d(_LPPoolNd):
    _num_spatial_dims = 1


class LPPool2d(_LPPoolNd):
    _num_spatial_dims = 2


class LPPool3d(_LPPoolNd):
    _num_spatial_dims = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    _num_spatial_dims = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    _num_spatial_dims = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    _num_spatial_dims = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    _num_spatial_dims = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    _num_spatial_dims = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    _num_spatial_dims = 3


class _FractionalMaxPoolNd(Module):
    """Windows at random steps, which shrink the input by any ratio (Graham, 2014)."""

    _num_spatial_dims: int

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if (output_size is None) == (output_ratio is None):
            raise ValueError("exactly one of output_size and output_ratio must be given")
        rank = self._num_spatial_dims
        self.kernel_size = as_tuple(kernel_size, rank)
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)
        self.output_size = None if output_size is None else as_tuple(output_size, rank)
        self.output_ratio = None if output_ratio is None else as_tuple(output_ratio, rank)
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio must be between 0 and 1, got {output_ratio}")

    def forward(self, input: Tensor) -> Any:
        pool = (F.fractional_max_pool2d, F.fractional_max_pool3d)[self._num_spatial_dims - 2]
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        return pool(input, *sizes, self.return_indices, _random_samples=self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    _num_spatial_dims = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    _num_spatial_dims = 3
