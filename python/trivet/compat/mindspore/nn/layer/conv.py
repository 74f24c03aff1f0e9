"""Convolutions. They pad to the input's size and have no bias unless told otherwise."""

from __future__ import annotations

import math
from typing import Any

import trivet

from ... import _checks, _windows
from ...common.dtype import float32
from ..cell import Cell
from ._support import new_parameter, or_default


class _Conv(Cell):
    _rank: int
    _is_transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str | None = None,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        name, rank = self.cls_name, self._rank
        self.in_channels = _checks.whole(in_channels, f"{name}: in_channels")
        self.out_channels = _checks.whole(out_channels, f"{name}: out_channels")
        self.kernel_size = _checks.wholes(kernel_size, f"{name}: kernel_size", rank)
        self.stride = _checks.wholes(stride, f"{name}: stride", rank)
        self.dilation = _checks.wholes(dilation, f"{name}: dilation", rank)
        self.pad_mode = _checks.one_of(pad_mode.lower(), f"{name}: pad_mode", _windows.PAD_MODES)
        self.padding = padding
        self._sides = _checks.wholes(padding, f"{name}: padding", 2 * rank, least=0)
        if any(self._sides) and self.pad_mode != "pad":
            raise ValueError(f"{name}: padding={padding} needs pad_mode='pad', got {pad_mode!r}")
        layout = "NCDHW" if rank == 3 else "NCHW"
        self.data_format = _checks.one_of(data_format or layout, f"{name}: data_format", [layout])
        self.group = _checks.whole(group, f"{name}: group")
        if in_channels % group or out_channels % group:
            raise ValueError(
                f"{name}: group={group} must divide the channels, {in_channels} and {out_channels}"
            )

        whole, grouped = (out_channels, in_channels)[:: -1 if self._is_transposed else 1]
        shape = (whole, grouped // group, *self.kernel_size)
        self.has_bias = has_bias
        self.weight_init = or_default(weight_init, math.prod(shape[1:]))
        self.bias_init = or_default(bias_init, math.prod(shape[1:]))
        self.weight = new_parameter(self.weight_init, shape, dtype)
        self.bias = new_parameter(self.bias_init, out_channels, dtype) if has_bias else None

    def _checked_output_padding(self, given: Any) -> tuple[int, ...]:
        sizes = _checks.wholes(given, "output_padding", self._rank, least=0)
        if any(sizes) and self.pad_mode != "pad":
            raise ValueError(f"output_padding needs pad_mode='pad', got {self.pad_mode!r}")
        return sizes

    def construct(self, x: Any) -> Any:
        function = _windows.convolve_transposed if self._is_transposed else _windows.convolve
        settings = (self.pad_mode, self._sides, self.stride, self.dilation, self.group)
        return function(x, self.weight, self.bias, *settings)

    def extend_repr(self) -> str:
        names = ("kernel_size", "stride", "pad_mode", "padding", "dilation", "group", "has_bias")
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"input_channels={self.in_channels}, output_channels={self.out_channels}, {settings}"


class Conv2d(_Conv):
    _rank = 2


class Conv3d(_Conv):
    _rank = 3


class Conv1d(_Conv):
    """A convolution of images one pixel high, so checkpoints hold its weight with four dims."""

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        pad_mode: str = "same",
        padding: int = 0,
        dilation: int = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = float32,
    ) -> None:
        if isinstance(weight_init, trivet.Tensor):
            weight_init = trivet.unsqueeze(weight_init, 2)
        window = ((1, kernel_size), (1, stride), pad_mode, (0, 0, padding, padding), (1, dilation))
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *window, *weights, dtype=dtype)

    def construct(self, x: Any) -> Any:
        if x.ndim != 3:
            raise ValueError(f"{self.cls_name}: the input must have 3 dims, got shape {x.shape}")
        return trivet.squeeze(super().construct(trivet.unsqueeze(x, 2)), 2)


class Conv1dTranspose(Conv1d):
    _is_transposed = True


class Conv2dTranspose(_Conv):
    """Unlike PyTorch's, `output_padding` appends zeros to the finished result."""

    _rank, _is_transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        output_padding: Any = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding)
        super().__init__(in_channels, out_channels, *window, *args, **kwargs)
        self.output_padding = self._checked_output_padding(output_padding)

    def construct(self, x: Any) -> Any:
        result = super().construct(x)
        sides = [(0, extra) for extra in self.output_padding]
        return _windows.pad_sides(result, sides) if any(self.output_padding) else result


class Conv3dTranspose(_Conv):
    _rank, _is_transposed = 3, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        output_padding: Any = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        super().__init__(in_channels, out_channels, *window, *args, **kwargs)
        self.output_padding = self._checked_output_padding(output_padding)

    def construct(self, x: Any) -> Any:
        settings = (self.pad_mode, self._sides, self.stride, self.dilation, self.group)
        extra = self.output_padding
        return _windows.convolve_transposed(x, self.weight, self.bias, *settings, extra=extra)
