"""What the loss scalers and the training cells share."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from .common.tensor import Tensor, adopt


def all_finite(inputs: Any) -> Tensor:
    tensors = [inputs] if isinstance(inputs, trivet.Tensor) else list(inputs)
    return adopt(_C.internal.all_finite(tensors))


def multiplied(inputs: Any, factor: Any) -> Any:
    """A tensor, or a nest of them. Each keeps its dtype."""
    if isinstance(inputs, (tuple, list)):
        return tuple(multiplied(each, factor) for each in inputs)
    return trivet.mul(inputs, factor).to(inputs.dtype)


def adjust(scale: Any, streak: Any, is_finite: Any, factor: float, window: int) -> None:
    """Shrinks the scale, though not below one, or grows it after `window` finite steps in a row."""
    flag = trivet.reshape(trivet.as_tensor(is_finite, device=scale.device), ())
    with trivet.no_grad():
        _C.internal.update_loss_scale(scale, streak, flag, factor, 1 / factor, window)
        trivet.Tensor.clamp_(scale, min=1)
