"""Hands one message at a time to another process, through a file that lives in memory.

Unlike a pipe it holds a message of any size, so neither side ever waits half-way through one. It
does not count against /dev/shm, and it keeps its pages, so a steady epoch allocates nothing.
"""

from __future__ import annotations

import io
import os
import pickle
from multiprocessing.reduction import DupFd
from typing import Any

import trivet
from trivet import Tensor

# The elements of a tensor or an array of this size or more bypass the pickle.
LARGE_BYTES = 1 << 15
HEADER_BYTES = 8


def _rebuild_tensor(buffer: Any, dtype: trivet.dtype, sizes: Any, strides: Any) -> Tensor:
    return trivet.frombuffer(buffer, dtype=dtype).as_strided(sizes, strides).detach()


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """Sends a tensor's own elements, and not all of the dataset that it may be a view of."""
        plain = type(obj) is Tensor and obj.device.type == "cpu" and not obj.requires_grad
        if not plain or obj.numel() == 0 or vars(obj):
            return NotImplemented
        dense = obj if obj.is_contiguous() else obj.clone()
        elements = dense.as_strided((dense.numel(),), (1,)).view(trivet.uint8).numpy()
        layout = (dense.dtype, tuple(dense.shape), dense.stride())
        return _rebuild_tensor, (pickle.PickleBuffer(elements), *layout)


class Mailbox:
    """The file holds the index's length, the index, and then the large buffers that it lists."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = os.memfd_create("trivet-loader") if descriptor is None else descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (DupFd(self._descriptor),)

    def close(self) -> None:
        os.close(self._descriptor)

    def put(self, message: Any) -> None:
        large: list[memoryview] = []

        def stays_inline(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < LARGE_BYTES:
                return True
            large.append(buffer.raw())
            return False

        body = io.BytesIO()
        _Pickler(body, protocol=5, buffer_callback=stays_inline).dump(message)
        index = pickle.dumps(([part.nbytes for part in large], body.getvalue()))
        header = len(index).to_bytes(HEADER_BYTES, "little")
        self._transfer(os.pwritev, 0, [header + index, *large])

    def get(self) -> Any:
        index = bytearray(int.from_bytes(os.pread(self._descriptor, HEADER_BYTES, 0), "little"))
        end = self._transfer(os.preadv, HEADER_BYTES, [index])
        sizes, body = pickle.loads(index)
        # A tensor's memory comes from the caching allocator, and so takes no page faults.
        large = [trivet.empty(size, dtype=trivet.uint8, device="cpu").numpy() for size in sizes]
        self._transfer(os.preadv, end, large)
        return pickle.loads(body, buffers=large)

    def _transfer(self, call: Any, position: int, buffers: list[Any]) -> int:
        for buffer in buffers:
            rest = memoryview(buffer)
            while rest:  # a call moves 2 GiB at most
                count = call(self._descriptor, [rest], position)
                position, rest = position + count, rest[count:]
        return position


def _reopen(handle: Any) -> Mailbox:
    return Mailbox(handle.detach())
