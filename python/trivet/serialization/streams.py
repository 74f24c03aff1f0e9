"""Moves large blocks to and from whatever file object the caller gave."""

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


def read_into(file: IO[bytes], target: memoryview) -> None:
    while target:
        chunk = file.read(min(len(target), _CHUNK))
        if not chunk:
            raise EOFError(f"it ends {len(target)} bytes early")
        target[: len(chunk)] = chunk
        target = target[len(chunk) :]
