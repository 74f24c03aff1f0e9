"""What the families of functions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import trivet
from trivet import _C

from ..common.tensor import adopt, through_plain_tensors

Function = Callable[..., Any]


def borrowed(source: Any, names: str) -> dict[str, Function]:
    """Ops that MindSpore calls as PyTorch does. Each takes `axis` for `dim` already."""
    return {name: getattr(source, name) for name in names.split()}


def number(value: Any) -> Any:
    return value.item() if isinstance(value, trivet.Tensor) else value


def numbers(values: Any) -> Any:
    """Sizes or axes, any of which may come in a tensor."""
    if isinstance(values, trivet.Tensor):
        return values.tolist()
    return [number(value) for value in values] if isinstance(values, (tuple, list)) else values


def like(value: Any, tensor: Any) -> Any:
    """`value` as a tensor that combines with `tensor` as the number would."""
    if isinstance(value, trivet.Tensor):
        return value
    dtype = _C.result_type(tensor, value)
    return adopt(_C.scalar_tensor(value, dtype=dtype, device=tensor.device))


def on_numbers_too(function: Function) -> Function:
    """Lets either operand of an op on two tensors be a number."""

    def adapted(input: Any, other: Any) -> Any:
        if isinstance(input, trivet.Tensor):
            return function(input, like(other, input))
        return function(like(input, other), other)

    return adapted


def from_linalg(name: str) -> Function:
    """A function of `trivet.linalg`, which is loaded at the first call."""

    def function(*args: Any, **kwargs: Any) -> Any:
        return through_plain_tensors(getattr(trivet.linalg, name))(*args, **kwargs)

    return function
