"""Dense layers, dropout, and layers that rearrange their input."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ... import _checks, _windows, ops
from ...common.dtype import float32
from ..cell import Cell
from ._support import Function, new_parameter, or_default
from .activation import get_activation

F = _C.nn


class Dense(Cell):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.in_channels = _checks.whole(in_channels, "Dense: in_channels")
        self.out_channels = _checks.whole(out_channels, "Dense: out_channels")
        self.has_bias = has_bias
        shape = (out_channels, in_channels)
        self.weight = new_parameter(or_default(weight_init, in_channels), shape, dtype)
        bias_init = or_default(bias_init, in_channels)
        self.bias = new_parameter(bias_init, out_channels, dtype) if has_bias else None
        self.activation = get_activation(activation) if isinstance(activation, str) else activation

    def construct(self, x: Any) -> Any:
        x = F.linear(x, self.weight, self.bias)
        return x if self.activation is None else self.activation(x)

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        text += ", has_bias=True" if self.has_bias else ""
        return text if self.activation is None else f"{text}, activation={self.activation}"


class Linear(Dense):
    """`Dense` with PyTorch's arguments."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in_features, out_features, weight_init, bias_init, bias, dtype=dtype)
        self.in_features, self.out_features = in_features, out_features


class BiDense(Cell):
    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        fan_in = _checks.whole(in1_channels, "BiDense: in1_channels")
        shape = (out_channels, in1_channels, in2_channels)
        self.weight = new_parameter(or_default(weight_init, fan_in), shape, dtype)
        bias_init = or_default(bias_init, fan_in)
        self.bias = new_parameter(bias_init, out_channels, dtype) if has_bias else None

    def construct(self, input1: Any, input2: Any) -> Any:
        return F.bilinear(input1, input2, self.weight, self.bias)


class Dropout(Cell):
    """`p`, the probability of dropping, wins over `keep_prob` if it is given."""

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: Any = float32
    ) -> None:
        super().__init__()
        self.keep_prob, self.p = keep_prob, p
        if not 0 <= self._drop_probability() < 1:
            raise ValueError(f"Dropout must keep a share in (0, 1], got {self.extend_repr()}")

    def _drop_probability(self) -> float:
        return 1 - self.keep_prob if self.p is None else self.p

    def construct(self, x: Any) -> Any:
        return F.dropout(x, self._drop_probability()) if self.training else x

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropout(Cell):
    _function: Any

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = _checks.fraction(p, f"{self.cls_name}: p")

    def construct(self, x: Any) -> Any:
        return type(self)._function(x, self.p) if self.training else x

    def extend_repr(self) -> str:
        return f"p={self.p}"


class Dropout1d(_ChannelDropout):
    _function = F.dropout1d


class Dropout2d(_ChannelDropout):
    _function = F.dropout2d


class Dropout3d(_ChannelDropout):
    _function = F.dropout3d


class Identity(Cell):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input


class Flatten(Function):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__(trivet.flatten, start_dim=start_dim, end_dim=end_dim)


class Unflatten(Function):
    def __init__(self, axis: int, unflattened_size: Any) -> None:
        super().__init__(trivet.unflatten, axis=axis, unflattened_size=unflattened_size)


class PixelShuffle(Function):
    def __init__(self, upscale_factor: int) -> None:
        super().__init__(F.pixel_shuffle, upscale_factor=upscale_factor)


class PixelUnshuffle(Function):
    def __init__(self, downscale_factor: int) -> None:
        super().__init__(F.pixel_unshuffle, downscale_factor=downscale_factor)


class ChannelShuffle(Function):
    def __init__(self, groups: int) -> None:
        super().__init__(F.channel_shuffle, groups=groups)


class Upsample(Function):
    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__(
            trivet.nn.functional.interpolate,
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            recompute_scale_factor=recompute_scale_factor,
        )


class OneHot(Cell):
    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.axis, self.depth, self.dtype = axis, depth, dtype
        self.on_value, self.off_value = on_value, off_value

    def construct(self, indices: Any) -> Any:
        rows = ops.one_hot(indices, self.depth, self.on_value, self.off_value, self.axis)
        return rows.to(self.dtype)


class ClipByNorm(Cell):
    def __init__(self, axis: Any = None) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Any, clip_norm: Any) -> Any:
        norm = trivet.sqrt(trivet.sum(x * x, () if self.axis is None else self.axis, True))
        return x * clip_norm / trivet.clamp(norm, min=clip_norm)


class L1Regularizer(Cell):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = _checks.positive(scale, "L1Regularizer: scale")

    def construct(self, weights: Any) -> Any:
        return self.scale * trivet.sum(trivet.abs(weights))


class Unfold(Cell):
    """Each setting is (1, rows, columns, 1). The channels of a patch's first pixel come first."""

    def __init__(self, ksizes: Any, strides: Any, rates: Any, padding: str = "valid") -> None:
        super().__init__()
        named = {"ksizes": ksizes, "strides": strides, "rates": rates}
        self._window = [_checks.wholes(x, f"Unfold: {name}", 4)[1:3] for name, x in named.items()]
        self.padding = _checks.one_of(padding.lower(), "Unfold: padding", ("same", "valid"))

    def construct(self, input_x: Any) -> Any:
        kernel, stride, dilation = self._window
        return _windows.patches(input_x, kernel, stride, dilation, self.padding)


class TimeDistributed(Cell):
    """Applies `layer` to each slice along `time_axis`, or to all as part of `reshape_with_axis`."""

    def __init__(self, layer: Any, time_axis: int, reshape_with_axis: int | None = None) -> None:
        super().__init__()
        self.layer, self.time_axis, self.reshape_with_axis = layer, time_axis, reshape_with_axis

    def construct(self, inputs: Any) -> Any:
        time = range(inputs.ndim)[self.time_axis]
        slices = trivet.unbind(inputs, time)
        if self.reshape_with_axis is None:
            return trivet.stack([self.layer(each) for each in slices], time)
        batch = range(inputs.ndim)[self.reshape_with_axis]
        batch -= batch > time
        outputs = self.layer(trivet.cat(slices, batch))
        return trivet.stack(trivet.chunk(outputs, len(slices), batch), time)
