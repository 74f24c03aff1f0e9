"""The tape's nodes, and control over the tensors that they save."""

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Node
from .._tensor import Tensor

__all__ = ["Node", "saved_tensors_hooks"]


class saved_tensors_hooks:
    """While active, the tape keeps `pack_hook(tensor)`, and gets it back with `unpack_hook`."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook = pack_hook
        self.unpack_hook = unpack_hook

    def __enter__(self) -> None:
        _C.push_saved_tensor_hooks(self.pack_hook, self.unpack_hook)

    def __exit__(self, *exception: object) -> None:
        _C.pop_saved_tensor_hooks()
