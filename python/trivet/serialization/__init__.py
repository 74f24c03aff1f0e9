"""`save` and `load`, in PyTorch's file formats."""

import os
import pickle
from typing import IO, Any

from ..types import FileLike
from ._allowlist import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._locations import MapLocation, default_restore_location

__all__ = [
    "SourceChangeWarning",
    "add_safe_globals",
    "clear_safe_globals",
    "default_restore_location",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "safe_globals",
    "save",
]

DEFAULT_PROTOCOL = 2


class SourceChangeWarning(Warning):
    """Programs silence this. It is never given: the source in an old file is not compared."""


def save(
    obj: object,
    f: FileLike,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Writes `obj` to a path or a binary file. A path keeps its old contents on failure."""
    from . import _legacy_format, _zip_format
    from ._atomic import replacing
    from ._pickling import dump

    is_path = isinstance(f, (str, os.PathLike))
    if not is_path and not hasattr(f, "write"):
        raise AttributeError(
            f"save: expected a path or a file with `write`, got {type(f).__name__}"
        )
    file_format = _zip_format if _use_new_zipfile_serialization else _legacy_format
    pickled = dump(obj, pickle_module, pickle_protocol, file_format.REFERENCE_SUFFIX)
    if not isinstance(f, (str, os.PathLike)):
        file_format.write(f, pickled)
        return
    try:
        with replacing(f) as file:
            file_format.write(file, pickled)
    except OSError as error:
        folder = os.path.dirname(f)
        if folder and not os.path.exists(folder):
            raise RuntimeError(f"save: Parent directory {folder} does not exist.") from None
        raise RuntimeError(f"save: cannot write {os.fspath(f)}: {error.strerror}") from error


def load(
    f: FileLike,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Reads what `save` wrote, here or in PyTorch.

    Unless `weights_only=False` or a `pickle_module` is given, the file may hold only tensors, plain
    data and what `add_safe_globals` allows, and none of its code is run.
    """
    from . import _legacy_format, _zip_format
    from ._unpickling import Loader

    if weights_only and pickle_module is not None:
        raise RuntimeError("load: weights_only=True cannot be combined with a pickle_module")
    if weights_only is not None and not weights_only:
        pickle_module = pickle_module or pickle
    loader = Loader(pickle_module, {"encoding": "utf-8", **pickle_load_args}, map_location)

    def read(file: IO[bytes]) -> Any:
        start = file.tell()
        head = file.read(512)
        size = file.seek(0, os.SEEK_END) or file.tell()
        file.seek(start)
        if head.startswith(_zip_format.SIGNATURE):
            return _zip_format.read(file, size, loader, mapped=bool(mmap))
        if mmap:
            raise RuntimeError("load: mmap=True needs a file in the zip format")
        if _legacy_format.is_tar(head):
            from . import _tar_format

            if _tar_format.holds_checkpoint(file):
                return _tar_format.read(file, size, loader)
        _legacy_format.refuse_foreign(head)
        return _legacy_format.read(file, size, loader)

    if isinstance(f, (str, os.PathLike)):
        with open(f, "rb") as file:
            return read(file)
    if mmap:
        raise ValueError("load: mmap=True needs a path, not a file object")
    if not hasattr(f, "seek"):
        raise AttributeError(f"load: expected a path or a file with `seek`, got {type(f).__name__}")
    return read(f)


def get_unsafe_globals_in_checkpoint(f: FileLike) -> list[str]:
    """The classes and functions that a zip file names and `weights_only` would refuse."""
    from ._weights_only import refused_globals
    from ._zip_format import SIGNATURE, Archive

    if isinstance(f, (str, os.PathLike)):
        with open(f, "rb") as file:
            return get_unsafe_globals_in_checkpoint(file)
    start, head, size = f.tell(), f.read(len(SIGNATURE)), f.seek(0, os.SEEK_END)
    if head != SIGNATURE:
        raise ValueError("get_unsafe_globals_in_checkpoint needs a file in the zip format")
    f.seek(start)
    return refused_globals(Archive(f, size).read("data.pkl"))
