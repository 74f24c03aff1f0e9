"""Zero-copy exchange with other array libraries."""

from typing import Any

from .._C import from_dlpack
from .._tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule that shares the tensor's memory, and can be consumed once."""
    return tensor.detach().__dlpack__()
