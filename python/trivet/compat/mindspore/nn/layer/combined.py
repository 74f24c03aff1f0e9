"""A convolution or a dense layer, with an optional batch norm and activation behind it."""

from __future__ import annotations

from typing import Any

from ..cell import Cell
from .activation import LeakyReLU, get_activation
from .basic import Dense
from .conv import Conv2d
from .normalization import BatchNorm1d, BatchNorm2d


class _Combined(Cell):
    def _follow_with(self, norm: Cell | None, activation: Any, alpha: float) -> None:
        self.has_bn, self.has_act, self.batchnorm = norm is not None, activation is not None, norm
        if activation == "leakyrelu":
            activation = LeakyReLU(alpha)
        self.activation = get_activation(activation) if isinstance(activation, str) else activation

    def _finish(self, x: Any) -> Any:
        x = x if self.batchnorm is None else self.batchnorm(x)
        return x if self.activation is None else self.activation(x)


class Conv2dBnAct(_Combined):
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
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        self.conv = Conv2d(in_channels, out_channels, *window, has_bias, weight_init, bias_init)
        norm = BatchNorm2d(out_channels, eps, momentum) if has_bn else None
        self._follow_with(norm, activation, alpha)

    def construct(self, x: Any) -> Any:
        return self._finish(self.conv(x))


class DenseBnAct(_Combined):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        norm = BatchNorm1d(out_channels, eps, momentum) if has_bn else None
        self._follow_with(norm, activation, alpha)

    def construct(self, x: Any) -> Any:
        return self._finish(self.dense(x))
