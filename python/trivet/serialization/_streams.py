"""Moves large blocks to and from whatever file object the caller gave."""

import pickle
from typing import IO

_CHUNK = 1 << 18  # small enough to stay in the cache between the copy and the checksum


class Sink:
    """Writes forward only and counts from where it began, so pipes and appending work alike."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.position = file, 0

    def write(self, data: bytes | memoryview) -> int:
        rest = memoryview(data)
        while rest:
            written = self.file.write(rest)  # a raw file may take only a part
            rest = rest[len(rest) if written is None else written :]
        self.position += len(data)
        return len(data)

    def tell(self) -> int:
        return self.position

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()


class Source:
    """Feeds an unpickler, which would take the part of a name before the end for the whole."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def read(self, size: int) -> bytes:
        data = self.file.read(size)
        if len(data) < size:
            raise pickle.UnpicklingError("it ends early")
        return data

    def readline(self) -> bytes:
        line = self.file.readline()
        if not line.endswith(b"\n"):
            raise pickle.UnpicklingError("it ends early")
        return line


def read_into(file: IO[bytes], target: memoryview) -> None:
    while target:
        chunk = file.read(min(len(target), _CHUNK))
        if not chunk:
            raise EOFError(f"it ends {len(target)} bytes early")
        target[: len(chunk)] = chunk
        target = target[len(chunk) :]
