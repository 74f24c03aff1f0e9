"""What distributions share: broadcasting, and the forms of a probability."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any

import trivet
from trivet import Tensor

euler_constant = 0.5772156649015329


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. A number takes the dtype and the device of the first tensor."""
    if not all(isinstance(value, (Tensor, Number)) for value in values):
        kinds = [type(value).__name__ for value in values]
        raise ValueError(f"the parameters must be tensors or numbers, got {kinds}")
    model = next((value for value in values if isinstance(value, Tensor)), None)
    dtype = trivet.get_default_dtype() if model is None else model.dtype
    device = None if model is None else model.device
    tensors = [
        value if isinstance(value, Tensor) else trivet.tensor(value, dtype=dtype, device=device)
        for value in values
    ]
    return tuple(trivet.broadcast_tensors(*tensors))


def clamp_probs(probs: Tensor) -> Tensor:
    """Keeps probabilities off 0 and 1, so that their logarithms are finite."""
    eps = trivet.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return trivet.lgamma(a) + trivet.lgamma(b) - trivet.lgamma(a + b)


def _sum_rightmost(value: Any, dim: int) -> Any:
    return value.sum(tuple(range(-dim, 0))) if dim and isinstance(value, Tensor) else value


def _standard_normal(shape: Any, dtype: Any, device: Any) -> Tensor:
    return trivet.randn(shape, dtype=dtype, device=device)


class lazy_property:
    """A property that is computed once, on the tape even if its first reader is not."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped
        self.__doc__ = wrapped.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        with trivet.enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The lower triangle, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"diag must be from {-size} to {size - 1}, got {diag}")
    rows, columns = trivet.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def triangle_side(count: int, diag: int) -> int:
    """The size of the square whose lower triangle, from diagonal `diag` <= 0 down, has `count`."""
    side = round(((8 * count + 1) ** 0.5 - 1) / 2)
    if diag > 0 or side * (side + 1) // 2 != count:
        raise ValueError(f"{count} numbers do not fill a lower triangle from diagonal {diag} down")
    return side - diag


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    size = triangle_side(vec.shape[-1], diag)
    rows, columns = trivet.tril_indices(size, size, diag, device=vec.device)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix
