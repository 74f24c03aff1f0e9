"""PyTorch's file format: an uncompressed zip with `data.pkl` and an entry for each storage."""

import io
import mmap
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import trivet

from ..storage import UntypedStorage
from ._pickling import Pickled
from ._streams import Sink, read_into
from ._unpickling import Loader, Storages, damaged

SIGNATURE = b"PK\x03\x04"
REFERENCE_SUFFIX = ()
ALIGNMENT = 64  # of each entry's bytes in the file, so that they can be mapped and used in place

# A local header ends with the sizes of the name and of the extra fields that follow it.
_LOCAL_HEADER = struct.Struct("<26xHH")
_EXTRA_FIELD = struct.Struct("<2sH")
_ZIP64_FIELD_SIZE = 20
_ZIP64_FROM = 1 << 30
_DEFLATE_BEST_RATIO = 1032
_NEWEST_VERSION = 10  # that PyTorch 2.13 reads


def write(file: IO[bytes], pickled: Pickled) -> None:
    sink = Sink(file)
    with zipfile.ZipFile(sink, "w") as archive:  # type: ignore[call-overload]

        def add(name: str, data: bytes | memoryview) -> None:
            entry = zipfile.ZipInfo(f"archive/{name}")
            zip64 = len(data) >= _ZIP64_FROM
            header = _LOCAL_HEADER.size + len(entry.filename) + zip64 * _ZIP64_FIELD_SIZE
            padding = -(sink.tell() + header + _EXTRA_FIELD.size) % ALIGNMENT
            entry.extra = _EXTRA_FIELD.pack(b"FB", padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=zip64) as stream:
                stream.write(data)
            entry.extra = b""  # the directory needs no padding

        add("data.pkl", pickled.data)
        add("byteorder", sys.byteorder.encode())
        for key, storage in pickled.storages.items():
            add(f"data/{key}", storage._host_bytes())
        add("version", b"3\n")


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise damaged(str(error) or "an entry ends early") from None
    except (ValueError, OverflowError, struct.error) as error:
        raise damaged(f"its zip directory is unreadable ({error})") from None


class Archive:
    def __init__(self, file: IO[bytes], size: int) -> None:
        start = file.tell()
        if not zipfile.is_zipfile(file):
            raise damaged("it lacks the central directory with which a zip ends")
        self.zip = zipfile.ZipFile(file)
        entries = [entry for entry in self.zip.infolist() if not entry.is_dir()]
        if sum(entry.compress_size for entry in entries) > size:
            raise damaged(f"its entries claim more than its {size} bytes")
        for entry in entries:
            _check_entry(entry, start, size)
        # Entries are in one folder, named after the file when it was saved.
        self.entries = {entry.filename.partition("/")[2]: entry for entry in entries}

    def entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self.entries:
            raise damaged(f"it has no entry {name}")
        return self.entries[name]

    def read(self, name: str) -> bytes:
        with _reporting_damage():
            return self.zip.read(self.entry(name))

    def storage_entry(self, key: str, size: int) -> zipfile.ZipInfo:
        entry = self.entry(f"data/{key}")
        if entry.file_size < size:
            raise damaged(f"storage {key} should have {size} bytes, and has {entry.file_size}")
        return entry

    def read_storage(self, key: str, dtype: trivet.dtype, size: int) -> UntypedStorage:
        with _reporting_damage(), self.zip.open(self.storage_entry(key, size)) as stream:
            storage = UntypedStorage(size)
            read_into(stream, memoryview(storage))
        return storage


class MappedArchive(Archive):
    """Its storages are the file's own pages, read when touched and copied when written."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        super().__init__(file, size)
        self.pages = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def read_storage(self, key: str, dtype: trivet.dtype, size: int) -> UntypedStorage:
        entry = self.storage_entry(key, size)
        with _reporting_damage():
            variable_part = sum(_LOCAL_HEADER.unpack_from(self.pages, entry.header_offset))
        start = entry.header_offset + _LOCAL_HEADER.size + variable_part
        data = self.pages[start : start + size]
        if entry.compress_type or start % dtype.itemsize or not 0 < size == len(data):
            return super().read_storage(key, dtype, size)
        return trivet.frombuffer(data, dtype=trivet.uint8).untyped_storage()


def _check_entry(entry: zipfile.ZipInfo, start: int, size: int) -> None:
    ratio = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _DEFLATE_BEST_RATIO}.get(
        entry.compress_type
    )
    if ratio is None:
        raise damaged(f"{entry.filename} uses compression method {entry.compress_type}")
    if entry.file_size > ratio * entry.compress_size or not start <= entry.header_offset < size:
        raise damaged(f"{entry.filename} does not fit in the file")
    if entry.CRC == 0:  # PyTorch can be told to leave checksums out
        del entry.CRC


def _check_version(archive: Archive) -> None:
    for name in archive.entries.keys() & {"version", ".data/version"}:
        text = archive.read(name).strip()
        if not text.isdigit() or len(text) > 9:
            raise damaged(f"its version is {text[:20]!r}, not a number")
        if int(text) > _NEWEST_VERSION:
            raise RuntimeError(
                f"load: the file has version {int(text)}, and Trivet reads up to {_NEWEST_VERSION}"
            )


def read(file: IO[bytes], size: int, loader: Loader, mapped: bool) -> Any:
    with _reporting_damage():
        archive = (MappedArchive if mapped else Archive)(file, size)
    if "constants.pkl" in archive.entries:
        raise RuntimeError("load: this is a TorchScript archive, which Trivet does not run")
    if "data.pkl" not in archive.entries:
        names = ", ".join(archive.zip.namelist()[:3])
        raise RuntimeError(f"load: this zip was not written by `save`: no data.pkl among {names}")
    _check_version(archive)
    if "byteorder" in archive.entries and archive.read("byteorder") != sys.byteorder.encode():
        raise RuntimeError("load: the file was written on a machine with another byte order")
    storages = Storages(archive.read_storage, loader.map_location)
    return loader.load(io.BytesIO(archive.read("data.pkl")), storages)
