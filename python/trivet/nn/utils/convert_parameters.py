"""Between a model's parameters and one flat vector."""

from collections.abc import Iterable

import trivet
from trivet import Tensor


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    return trivet.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Makes the parameters views of consecutive parts of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"the vector must be a tensor, got {type(vec).__name__}")
    start = 0
    for parameter in parameters:
        parameter.data = vec.data[start : start + parameter.numel()].view(parameter.shape)
        start += parameter.numel()
