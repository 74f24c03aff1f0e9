"""Pooling. The stride is one unless told otherwise, whatever the kernel."""

from __future__ import annotations

from typing import Any

from trivet import _C
from trivet.nn import functional

from ... import _checks, _windows
from ...common.dtype import int64
from ..cell import Cell
from ._support import Function

F = _C.nn


class _Pool(Cell):
    _rank: int

    def __init__(
        self, kernel_size: Any, stride: Any, pad_mode: str, data_format: str, needs_pad: bool
    ) -> None:
        super().__init__()
        name = self.cls_name
        self.kernel_size, self.stride = kernel_size, stride
        self._kernel = _checks.wholes(kernel_size, f"{name}: kernel_size", self._rank)
        self._stride = _checks.wholes(stride, f"{name}: stride", self._rank)
        self.pad_mode = _checks.one_of(pad_mode.lower(), f"{name}: pad_mode", _windows.PAD_MODES)
        _checks.one_of(data_format, f"{name}: data_format", ["NCHW"])
        if needs_pad and self.pad_mode != "pad":
            raise ValueError(
                f"{name}: any setting but kernel_size and stride needs pad_mode='pad', "
                f"got {pad_mode!r}"
            )

    def extend_repr(self) -> str:
        window = f"kernel_size={self.kernel_size}, stride={self.stride}"
        return f"{window}, pad_mode={self.pad_mode.upper()}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        needs_pad = padding != 0 or dilation != 1 or return_indices or ceil_mode
        super().__init__(kernel_size, stride, pad_mode, data_format, needs_pad)
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def construct(self, x: Any) -> Any:
        if self.pad_mode != "pad":
            return _windows.pool("max", x, self._kernel, self._stride, self.pad_mode)
        function = getattr(F, f"max_pool{self._rank}d" + "_with_indices" * self.return_indices)
        return function(x, self._kernel, self._stride, self.padding, self.dilation, self.ceil_mode)


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, data_format, needs_pad=padding != 0)
        self.padding = padding
        self._options: dict[str, Any] = {"ceil_mode": True} if ceil_mode else {}
        if divisor_override is not None:
            self._options["divisor_override"] = divisor_override
        self.count_include_pad = count_include_pad

    def construct(self, x: Any) -> Any:
        if self.pad_mode == "same":
            return _windows.pool("avg", x, self._kernel, self._stride, self.pad_mode)
        function = getattr(F, f"avg_pool{self._rank}d")
        window = (self._kernel, self._stride, self.padding)
        return function(x, *window, count_include_pad=self.count_include_pad, **self._options)


class _AdaptiveAvgPool(Function):
    _rank: int

    def __init__(self, output_size: Any) -> None:
        function = getattr(functional, f"adaptive_avg_pool{self._rank}d")
        super().__init__(function, output_size=output_size)


class _AdaptiveMaxPool(Function):
    _rank: int

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        function = getattr(functional, f"adaptive_max_pool{self._rank}d")
        super().__init__(function, output_size=output_size, return_indices=return_indices)


class _LPPool(Function):
    _rank: int

    def __init__(
        self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
    ) -> None:
        window = {"kernel_size": kernel_size, "stride": stride, "ceil_mode": ceil_mode}
        super().__init__(getattr(F, f"lp_pool{self._rank}d"), norm_type=norm_type, **window)


class _MaxUnpool(Cell):
    _rank: int

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding

    def construct(self, x: Any, indices: Any, output_size: Any = None) -> Any:
        function = getattr(F, f"max_unpool{self._rank}d")
        window = (self.kernel_size, self.stride, self.padding)
        return function(x, indices.to(int64), *window, output_size or None)


class MaxPool1d(_MaxPool):
    _rank = 1


class MaxPool2d(_MaxPool):
    _rank = 2


class MaxPool3d(_MaxPool):
    _rank = 3


class AvgPool1d(_AvgPool):
    _rank = 1


class AvgPool2d(_AvgPool):
    _rank = 2


class AvgPool3d(_AvgPool):
    _rank = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    _rank = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    _rank = 3


class LPPool1d(_LPPool):
    _rank = 1


class LPPool2d(_LPPool):
    _rank = 2


class MaxUnpool1d(_MaxUnpool):
    _rank = 1


class MaxUnpool2d(_MaxUnpool):
    _rank = 2


class MaxUnpool3d(_MaxUnpool):
    _rank = 3
