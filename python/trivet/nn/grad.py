"""The gradients of a convolution. It is linear, so they come from its tape at zero."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import trivet
from trivet import Tensor

from .common_types import Sizes

__all__ = [
    "conv1d_input",
    "conv1d_weight",
    "conv2d_input",
    "conv2d_weight",
    "conv3d_input",
    "conv3d_weight",
]


def _transposed(linear: Callable[[Tensor], Tensor], sizes: Sequence[int], vector: Tensor) -> Tensor:
    return trivet.func.vjp(linear, vector.new_zeros(sizes))[1](vector)[0]


def _gradients_of(convolve: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], ...]:
    def of_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = None, stride, padding, dilation, groups
        return _transposed(
            lambda input: convolve(input, weight, *settings), input_size, grad_output
        )

    def of_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        settings = None, stride, padding, dilation, groups
        return _transposed(
            lambda weight: convolve(input, weight, *settings), weight_size, grad_output
        )

    return of_input, of_weight


conv1d_input, conv1d_weight = _gradients_of(trivet.conv1d)
conv2d_input, conv2d_weight = _gradients_of(trivet.conv2d)
conv3d_input, conv3d_weight = _gradients_of(trivet.conv3d)
