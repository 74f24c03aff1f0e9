"""The format before PyTorch 1.6, in which many published weights remain.

Five pickles follow one another: a magic number, a version, facts about the machine, the object, and
the keys of its storages. Then each storage comes as a 64-bit count and its elements.
"""

import pickle
from typing import IO, Any

import trivet

from ..storage import TypedStorage, UntypedStorage
from ._pickling import Pickled
from ._streams import Sink, read_into
from ._unpickling import Loader, Storages, damaged

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
VERSION = 1001
REFERENCE_SUFFIX = (None,)  # "not a view of another storage"
_TAR_OFFSET, _TAR_SIGNATURE = 257, b"ustar"

# What users mistake for a saved file: an offset, the bytes there, and what they mean.
_FOREIGN = [
    (0, b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
    (0, b"<", "a web page, perhaps from a failed download"),
    (0, b"\x93NUMPY", "a NumPy array; use numpy.load"),
    (0, b"\x89HDF", "an HDF5 file"),
    (0, b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (8, b'{"', "in the safetensors format"),
    (_TAR_OFFSET, _TAR_SIGNATURE, "a tar archive"),
]


def _has_magic_number(head: bytes) -> bool:
    return MAGIC_NUMBER.to_bytes(10, "little") in head[:32]


def is_tar(head: bytes) -> bool:
    return head.startswith(_TAR_SIGNATURE, _TAR_OFFSET) and not _has_magic_number(head)


def refuse_foreign(head: bytes) -> None:
    if not head:
        raise EOFError("load: the file is empty")
    if _has_magic_number(head):
        return
    for offset, signature, meaning in _FOREIGN:
        if head.startswith(signature, offset):
            raise pickle.UnpicklingError(f"load: the file is {meaning}")
    if head.startswith(pickle.PROTO):
        raise RuntimeError("load: invalid magic number; a plain pickle is read with pickle.load")
    raise pickle.UnpicklingError(
        f"load: the file was not written by `save`; it starts {head[:16]!r}"
    )


def write(file: IO[bytes], pickled: Pickled) -> None:
    machine = {
        "protocol_version": VERSION,
        "little_endian": True,
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    sink = Sink(file)
    for header in (MAGIC_NUMBER, VERSION, machine):
        sink.write(pickle.dumps(header, 2))
    sink.write(pickled.data)
    sink.write(pickle.dumps(list(pickled.storages), 2))
    for storage in pickled.storages.values():
        sink.write(storage.size().to_bytes(8, "little"))
        sink.write(storage._host_bytes())
    sink.flush()


def read(file: IO[bytes], size: int, loader: Loader) -> Any:
    _, version, _ = (loader.load_plain(file) for _ in range(3))
    if version != VERSION:
        raise damaged(f"its version is {version!r}, not {VERSION}")
    unfilled: dict[str, TypedStorage] = {}
    room = size

    def allocate(key: str, dtype: trivet.dtype, nbytes: int) -> UntypedStorage:
        nonlocal room
        room -= nbytes
        if room < 0:
            raise damaged(f"its storages claim more than its {size} bytes")
        unfilled[key] = TypedStorage(wrap_storage=UntypedStorage(nbytes), dtype=dtype)
        return unfilled[key].untyped()

    storages = Storages(allocate, loader.map_location)
    value = loader.load(file, storages)
    keys = loader.load_plain(file)
    if not isinstance(keys, list) or sorted(map(str, keys)) != sorted(map(str, unfilled)):
        raise damaged("its list of storages is not the one that its tensors need")
    for key in keys:
        _fill(file, unfilled.pop(key), storages.placed[key])
    return value


def _fill(file: IO[bytes], host: TypedStorage, placed: TypedStorage) -> None:
    count = int.from_bytes(file.read(8), "little")
    if count != host.size():
        raise damaged(f"a storage should have {host.size()} elements, and has {count}")
    try:
        read_into(file, host._host_bytes())
    except EOFError as error:
        raise damaged(error) from None
    if placed.untyped()._cdata != host.untyped()._cdata:
        placed._as_tensor().copy_(host._as_tensor())
