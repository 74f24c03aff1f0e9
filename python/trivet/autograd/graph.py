"""The tape's nodes, and control over the tensors that they save."""

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Node
from .._tensor import Tensor
from ..utils.hooks import RemovableHandle, add_hook

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


def _register_hook(self: Node, fn: Callable[..., Any]) -> RemovableHandle:
    """`fn(input_gradients, output_gradients)` runs after the node, and may replace the former."""
    return add_hook(_C.node_hooks(self), fn)


Node.register_hook = _register_hook  # type: ignore[method-assign]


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


class save_on_cpu(saved_tensors_hooks):
    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda x: (x.cpu(), x.device), lambda packed: packed[0].to(packed[1]))
