"""Convolutions and their transposes, in one to three spatial dims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trivet import Tensor

from .. import functional as F
from ..common_types import Sizes
from .lazy import LazyModuleMixin
from .linear import reset_affine
from .module import Module
from .utils import (
    _pair,
    _reverse_repeat_tuple,
    _single,
    _triple,
    as_tuple,
    new_parameter,
    settings,
    unusual,
)

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "_ConvNd",
    "_ConvTransposeNd",
    "_pair",
    "_single",
    "_triple",
]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    weight: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups must be positive and divide both channel counts, "
                f"got {groups} for {in_channels} and {out_channels}"
            )
        if padding_mode not in _PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {_PADDING_MODES}, got {padding_mode!r}")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.transposed = transposed
        self.output_padding = output_padding
        self.groups = groups
        self.padding_mode = padding_mode
        self._reversed_padding_repeated_twice = self._amounts_for_pad()
        self.weight = new_parameter(self._weight_sizes(), device, dtype)
        self.register_parameter("bias", new_parameter(out_channels, device, dtype, bias))
        self.reset_parameters()

    def _weight_sizes(self) -> tuple[int, ...]:
        if self.transposed:
            return (self.in_channels, self.out_channels // self.groups, *self.kernel_size)
        return (self.out_channels, self.in_channels // self.groups, *self.kernel_size)

    def _amounts_for_pad(self) -> Sequence[int]:
        """The padding as `F.pad` takes it: before and after each dim, from the last."""
        if not isinstance(self.padding, str):
            return _reverse_repeat_tuple(self.padding, 2)
        if self.padding == "valid":
            return [0, 0] * len(self.kernel_size)
        if self.padding != "same":
            raise ValueError(f"padding must be numbers, 'same' or 'valid', got {self.padding!r}")
        if any(step != 1 for step in self.stride):
            raise ValueError(f"padding='same' needs a stride of 1, got {self.stride}")
        totals = [
            gap * (size - 1) for gap, size in zip(self.dilation, self.kernel_size, strict=False)
        ]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def reset_parameters(self) -> None:
        reset_affine(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
        shown = unusual(self, padding=zeros, dilation=ones, output_padding=zeros, groups=1)
        text = f"{self.in_channels}, {self.out_channels}, "
        text += settings(self, "kernel_size", "stride", *shown)
        if self.bias is None:
            text += ", bias=False"
        if self.padding_mode != "zeros":
            text += f", padding_mode={self.padding_mode}"
        return text


class _Conv(_ConvNd):
    _num_spatial_dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str | Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        rank = self._num_spatial_dims
        super().__init__(
            in_channels,
            out_channels,
            as_tuple(kernel_size, rank),
            as_tuple(stride, rank),
            padding if isinstance(padding, str) else as_tuple(padding, rank),
            as_tuple(dilation, rank),
            False,
            (0,) * rank,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        convolve = (F.conv1d, F.conv2d, F.conv3d)[self._num_spatial_dims - 1]
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    _num_spatial_dims = 1


class Conv2d(_Conv):
    _num_spatial_dims = 2


class Conv3d(_Conv):
    _num_spatial_dims = 3


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """A stride makes several output sizes possible; this is the padding that picks one."""
        if output_size is None:
            return self.output_padding
        if len(output_size) not in (num_spatial_dims, input.dim()):
            raise ValueError(
                f"output_size needs {num_spatial_dims} or {input.dim()} items, got {output_size}"
            )
        extras = []
        for dim in range(-num_spatial_dims, 0):
            reach = (dilation[dim] if dilation else 1) * (kernel_size[dim] - 1) + 1
            least = (input.shape[dim] - 1) * stride[dim] - 2 * padding[dim] + reach
            if not least <= output_size[dim] < least + stride[dim]:
                raise ValueError(
                    f"output_size[{dim}] must be from {least} to {least + stride[dim] - 1} "
                    f"for an input of sizes {list(input.shape)}, got {output_size[dim]}"
                )
            extras.append(output_size[dim] - least)
        return extras


class _ConvTranspose(_ConvTransposeNd):
    _num_spatial_dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f"a transposed convolution pads with zeros only, got {padding_mode!r}")
        rank = self._num_spatial_dims
        super().__init__(
            in_channels,
            out_channels,
            as_tuple(kernel_size, rank),
            as_tuple(stride, rank),
            as_tuple(padding, rank),
            as_tuple(dilation, rank),
            True,
            as_tuple(output_padding, rank),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, self._num_spatial_dims, dilation
        )
        convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[
            self._num_spatial_dims - 1
        ]
        return convolve(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )


class ConvTranspose1d(_ConvTranspose):
    _num_spatial_dims = 1


class ConvTranspose2d(_ConvTranspose):
    _num_spatial_dims = 2


class ConvTranspose3d(_ConvTranspose):
    _num_spatial_dims = 3


class _LazyConvNd(LazyModuleMixin, _ConvNd):
    def _infer_sizes(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        self.in_channels = input.shape[-len(self.kernel_size) - 1]
        if self.in_channels % self.groups:
            raise ValueError(f"{self.groups} groups must divide {self.in_channels} input channels")
        return {"weight": self._weight_sizes(), "bias": (self.out_channels,)}


class _LazyConv(_LazyConvNd, _Conv):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str | Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = (kernel_size, stride, padding, dilation)
        super().__init__(0, out_channels, *window, groups, bias, padding_mode, "meta", dtype)
        self._defer_tensors(device)


class LazyConv1d(_LazyConv, Conv1d):
    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    cls_to_become = Conv3d


class _LazyConvTranspose(_LazyConvNd, _ConvTranspose):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = (kernel_size, stride, padding, output_padding)
        super().__init__(
            0, out_channels, *window, groups, bias, dilation, padding_mode, "meta", dtype
        )
        self._defer_tensors(device)


class LazyConvTranspose1d(_LazyConvTranspose, ConvTranspose1d):
    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTranspose, ConvTranspose2d):
    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTranspose, ConvTranspose3d):
    cls_to_become = ConvTranspose3d
