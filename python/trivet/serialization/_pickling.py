"""Pickles an object with PyTorch's class paths, and with references in place of its storages."""

import io
import pickle
from dataclasses import dataclass
from typing import Any

import trivet

from ..storage import _CLASS_OF_DTYPE, TypedStorage, UntypedStorage
from ._class_paths import own_path, saved_path


@dataclass
class Pickled:
    data: bytes
    storages: dict[str, TypedStorage]  # by the keys that `data` refers to


# The pickler written in C imports each module that it names, and `torch` may be absent.
class Pickler(pickle._Pickler):
    def __init__(self, file: io.BytesIO, protocol: int, reference_suffix: tuple[None, ...]) -> None:
        super().__init__(file, protocol)
        self.reference_suffix = reference_suffix
        self.storages: dict[int, tuple[str, TypedStorage]] = {}  # with their keys, by identity

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        kind: type
        if isinstance(value, UntypedStorage):
            kind, value = UntypedStorage, TypedStorage(wrap_storage=value, dtype=trivet.uint8)
        elif isinstance(value, TypedStorage):
            kind = _CLASS_OF_DTYPE[value.dtype]
        else:
            return None
        fresh = (str(len(self.storages)), value)
        key, first = self.storages.setdefault(value.untyped()._cdata, fresh)
        if first.dtype != value.dtype and value.nbytes():
            raise RuntimeError(
                "save: tensors that share memory must have one dtype, "
                f"got {first.dtype} and {value.dtype}; clone one of them"
            )
        return "storage", kind, key, str(value.device), value.size(), *self.reference_suffix

    def reducer_override(self, value: Any) -> Any:
        """A name as the answer sends Trivet's classes, functions and ops to `save_global`."""
        name = getattr(value, "__qualname__", None) if callable(value) else None
        if isinstance(name, str) and name.isidentifier():
            path = own_path(value, name)
            if saved_path(path) != path:
                return name
        return NotImplemented

    def save_global(self, value: Any, name: str | None = None) -> None:
        path = own_path(value, name or "")
        if name is None or "." in name or saved_path(path) == path:
            super().save_global(value, name)  # type: ignore[misc]
            return
        self.write(pickle.GLOBAL + "{}\n{}\n".format(*saved_path(path)).encode())  # type: ignore[attr-defined]
        self.memoize(value)  # type: ignore[attr-defined]


def dump(
    value: Any, pickle_module: Any, protocol: int, reference_suffix: tuple[None, ...]
) -> Pickled:
    kind: type = Pickler
    if issubclass(pickle_module.Pickler, pickle._Pickler):  # such as dill's
        kind = type("Pickler", (Pickler, pickle_module.Pickler), {})
    buffer = io.BytesIO()
    pickler = kind(buffer, protocol, reference_suffix)
    pickler.dump(value)
    return Pickled(buffer.getvalue(), dict(pickler.storages.values()))
