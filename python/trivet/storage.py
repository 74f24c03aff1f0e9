"""Storages with an element type, which is how files and pickles describe a tensor's memory."""

import io
import mmap
import os
from typing import Any

import trivet

from ._C import UntypedStorage

__all__ = [
    "BFloat16Storage",
    "BoolStorage",
    "ByteStorage",
    "CharStorage",
    "ComplexDoubleStorage",
    "ComplexFloatStorage",
    "DoubleStorage",
    "FloatStorage",
    "HalfStorage",
    "IntStorage",
    "LongStorage",
    "ShortStorage",
    "TypedStorage",
    "UntypedStorage",
]


class TypedStorage:
    """`FloatStorage(3)` takes a size, and `FloatStorage([3])` takes values."""

    dtype: trivet.dtype

    def __init__(
        self,
        source: Any = 0,
        *,
        device: trivet.device | str | None = None,
        dtype: trivet.dtype | None = None,
        wrap_storage: UntypedStorage | None = None,
    ) -> None:
        self.dtype = dtype or getattr(self, "dtype", trivet.get_default_dtype())
        if wrap_storage is None:
            make = trivet.empty if isinstance(source, int) else trivet.tensor
            wrap_storage = make(source, dtype=self.dtype, device=device).untyped_storage()
        self._untyped = wrap_storage

    @classmethod
    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> "TypedStorage":
        if byte_order not in ("native", "little"):
            raise ValueError(f"byte_order must be 'native' or 'little', got {byte_order!r}")
        return _from_bytes(bytes(buffer), cls.dtype)

    @property
    def device(self) -> trivet.device:
        return self._untyped.device

    def untyped(self) -> UntypedStorage:
        return self._untyped

    def data_ptr(self) -> int:
        return self._untyped.data_ptr()

    def element_size(self) -> int:
        return self.dtype.itemsize

    def nbytes(self) -> int:
        return self._untyped.nbytes()

    def size(self) -> int:
        return self.nbytes() // self.element_size()

    def tolist(self) -> list[Any]:
        return self._as_tensor().tolist()

    def fill_(self, value: Any) -> "TypedStorage":
        self._as_tensor().fill_(value)
        return self

    def copy_(self, source: Any, non_blocking: bool = False) -> "TypedStorage":
        self._untyped.copy_(source.untyped())
        return self

    def clone(self) -> "TypedStorage":
        return TypedStorage(wrap_storage=self._untyped.clone(), dtype=self.dtype)

    def is_shared(self) -> bool:
        return self._untyped.is_shared()

    def share_memory_(self) -> "TypedStorage":
        self._untyped.share_memory_()
        return self

    def to(self, *, device: trivet.device | str, non_blocking: bool = False) -> "TypedStorage":
        return TypedStorage(wrap_storage=self._untyped.to(device=device), dtype=self.dtype)

    def cpu(self) -> "TypedStorage":
        return self.to(device="cpu")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> "TypedStorage":
        return self.to(device="cuda")

    def __len__(self) -> int:
        return self.size()

    def __getitem__(self, index: int) -> Any:
        return self._as_tensor()[index].item()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._as_tensor()[index] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (bytes(self._host_bytes()), self.dtype)

    def _as_tensor(self) -> trivet.Tensor:
        return self._untyped._as_tensor(self.dtype)

    def _host_bytes(self) -> memoryview:
        """The memory itself on the CPU, and a copy of it otherwise."""
        host = self if self.device.type == "cpu" else self.cpu()
        return memoryview(host.untyped())[: self.size() * self.element_size()]


class BoolStorage(TypedStorage):
    dtype = trivet.bool


class ByteStorage(TypedStorage):
    dtype = trivet.uint8


class CharStorage(TypedStorage):
    dtype = trivet.int8


class ShortStorage(TypedStorage):
    dtype = trivet.int16


class IntStorage(TypedStorage):
    dtype = trivet.int32


class LongStorage(TypedStorage):
    dtype = trivet.int64


class HalfStorage(TypedStorage):
    dtype = trivet.float16


class BFloat16Storage(TypedStorage):
    dtype = trivet.bfloat16


class FloatStorage(TypedStorage):
    dtype = trivet.float32


class DoubleStorage(TypedStorage):
    dtype = trivet.float64


class ComplexFloatStorage(TypedStorage):
    dtype = trivet.complex64


class ComplexDoubleStorage(TypedStorage):
    dtype = trivet.complex128


Storage = FloatStorage

# The dtypes that PyTorch added later have no class, and are saved as untyped bytes.
_CLASS_OF_DTYPE = {kind.dtype: kind for kind in TypedStorage.__subclasses__()}


def _from_bytes(data: bytes, dtype: trivet.dtype) -> TypedStorage:
    untyped = UntypedStorage(len(data))
    memoryview(untyped)[:] = data
    return TypedStorage(wrap_storage=untyped, dtype=dtype)


def _map_file(
    filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
) -> UntypedStorage:
    """`UntypedStorage.from_file`. If `shared`, writes reach the file, which is made or grown."""
    if nbytes == 0:
        return UntypedStorage()
    with open(filename, "a+b" if shared else "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size < nbytes:
            if not shared:
                raise RuntimeError(f"from_file: {filename} has {size} bytes, fewer than {nbytes}")
            file.truncate(nbytes)
        access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
        memory = mmap.mmap(file.fileno(), nbytes, access=access)
    return trivet.frombuffer(memory, dtype=trivet.uint8).untyped_storage()


def _load_from_bytes(data: bytes) -> Any:
    """How PyTorch's plain pickles hold a storage."""
    return trivet.load(io.BytesIO(data))
