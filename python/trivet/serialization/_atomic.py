"""Replaces a file's contents all at once, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from .. import _C

_TRY_UNNAMED_DRAFT = True


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Gives a file to write, which takes the place of `path` if the block ends normally."""
    draft = _C.AtomicFile(path, _TRY_UNNAMED_DRAFT)
    try:
        with open(draft.fileno(), "wb", closefd=False) as file:
            yield file
        draft.commit()
    finally:
        draft.abandon()
