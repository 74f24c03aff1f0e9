"""The format of PyTorch 0.1, in which the first published ResNets and their kin remain.

A tar archive has three members. "storages" and "tensors" each begin with a pickled count, and hold
a pickled header and raw numbers for each item. "pickle" is the object, which refers to their keys.
"""

import struct
import tarfile
from collections.abc import Iterator
from typing import IO, Any

from .._utils import _rebuild_tensor
from ..storage import TypedStorage, UntypedStorage
from ._locations import place
from ._streams import read_into
from ._unpickling import Loader, damaged

_MEMBERS = ("storages", "tensors", "pickle")


class _Reader:
    def __init__(self, loader: Loader, size: int) -> None:
        self.loader, self.room = loader, size
        self.items: dict[int, Any] = {}
        # A storage may be a part of another: by its key, the whole and where the part starts.
        self.parts: dict[int, tuple[TypedStorage, int]] = {}

    def resolve(self, reference: Any) -> Any:
        """A tuple is a class with its source."""
        return reference[0] if isinstance(reference, tuple) else self.items[int(reference)]

    def unpickle(self, file: IO[bytes]) -> Any:
        return self.loader.load_trusted(file, self.resolve)

    def _headers(self, file: IO[bytes]) -> Iterator[Any]:
        return (self.unpickle(file) for _ in range(self.unpickle(file)))

    def read_storages(self, file: IO[bytes]) -> None:
        for key, location, kind in self._headers(file):
            nbytes = int.from_bytes(file.read(8), "little") * kind.dtype.itemsize
            self.room -= nbytes
            if self.room < 0:
                raise damaged("its storages claim more bytes than it has")
            host = TypedStorage(wrap_storage=UntypedStorage(nbytes), dtype=kind.dtype)
            read_into(file, host._host_bytes())
            self.items[key] = place(host, location, self.loader.map_location)
            self.parts[key] = self.items[key], 0
        for key, whole, start, _ in self.unpickle(file):
            self.parts[key] = self.items[whole], start

    def read_tensors(self, file: IO[bytes]) -> None:
        for key, storage_key, _ in self._headers(file):
            (rank,) = struct.unpack("<i4x", file.read(8))
            *layout, offset = struct.unpack(f"<{2 * rank + 1}q", file.read(16 * rank + 8))
            storage, start = self.parts[storage_key]
            self.items[key] = (
                _rebuild_tensor(storage, start + offset, layout[:rank], layout[rank:])
                if rank  # there were no 0-d tensors yet, so this is an empty one
                else storage._as_tensor().new_empty(0)
            )


def holds_checkpoint(file: IO[bytes]) -> bool:
    start = file.tell()
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            return set(_MEMBERS) <= {member.name for member in archive if member.isfile()}
    except tarfile.TarError as error:
        raise damaged(error) from None
    finally:
        file.seek(start)


def read(file: IO[bytes], size: int, loader: Loader) -> Any:
    if loader.pickle_module is None:
        raise RuntimeError(
            "load: the file is in the legacy .tar format, which needs weights_only=False; pass "
            "that only if you trust the file"
        )
    reader = _Reader(loader, size)
    with tarfile.open(fileobj=file, mode="r:") as archive:
        members: list[Any] = [archive.extractfile(name) for name in _MEMBERS]
        try:
            reader.read_storages(members[0])
            reader.read_tensors(members[1])
        except (EOFError, KeyError, struct.error, tarfile.TarError) as error:
            raise damaged(repr(error)) from None
        return reader.unpickle(members[2])
