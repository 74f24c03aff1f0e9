"""Names for annotations."""

import os
from typing import IO, TypeAlias

from . import Size
from ._C import device as _device
from ._C import dtype as _dtype

__all__ = ["Device", "FileLike", "Number", "_device", "_dtype", "_size"]

Device: TypeAlias = _device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
Number: TypeAlias = int | float | bool
_size: TypeAlias = Size | list[int] | tuple[int, ...]
