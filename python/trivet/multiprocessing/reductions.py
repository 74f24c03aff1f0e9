"""How tensors cross to another process.

A tensor in shared memory stays shared, and so does any that is an argument of a new process. Others
go through a queue or a pipe by value, so they hold no descriptor and outlive their sender.
"""

from __future__ import annotations

import os
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any
from weakref import WeakValueDictionary

from trivet import _C, Tensor
from trivet.nn import Parameter


class _Segment:
    """Stands for a shared storage in a pickle, and comes out as a tensor of its bytes."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return _map_segment, (DupFd(self.descriptor),)


# A pickler keeps what it has seen, so all views of a storage in one message get one segment.
_segments: WeakValueDictionary[int, _Segment] = WeakValueDictionary()


def _map_segment(handle: Any) -> Tensor:
    descriptor = handle.detach()
    try:
        return _C.internal.map_shared_memory(descriptor)
    finally:
        os.close(descriptor)


def _rebuild(kind: type, memory: Tensor, dtype: Any, layout: Any, requires_grad: bool) -> Tensor:
    tensor = memory.new_empty(0, dtype=dtype).set_(memory.untyped_storage(), *layout)
    return (
        Parameter(tensor, requires_grad)
        if kind is Parameter
        else tensor.requires_grad_(requires_grad)
    )


def share_memory(tensor: Tensor) -> int:
    """Moves the tensor's storage to shared memory, and returns the descriptor behind it."""
    return _C.internal.move_to_shared_memory(tensor)


def reduce_tensor(tensor: Tensor) -> Any:
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError(
            "a tensor's history cannot cross to another process; call detach() first"
        )
    is_argument = get_spawning_popen() is not None and tensor.device.type == "cpu"
    if not (is_argument or tensor.is_shared()):
        return tensor.__reduce_ex__(4)
    descriptor = share_memory(tensor)
    segment = _segments.setdefault(descriptor, _Segment(descriptor))
    layout = (tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
    return _rebuild, (type(tensor), segment, tensor.dtype, layout, tensor.requires_grad)


ForkingPickler.register(Tensor, reduce_tensor)
ForkingPickler.register(Parameter, reduce_tensor)
