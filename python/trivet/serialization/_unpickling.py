"""Unpickles a saved object, leaving it to the file's format to supply the storages."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import trivet

from ..storage import _CLASS_OF_DTYPE, TypedStorage, UntypedStorage
from ._class_paths import loaded_path
from ._locations import MapLocation, place
from ._streams import Source
from ._weights_only import Refusal, WeightsOnlyUnpickler

# Gives the memory that a key stands for, on the CPU, from the key, its dtype and its size in bytes.
Fetch = Callable[[str, trivet.dtype, int], UntypedStorage]

_DTYPE_OF_CLASS = {kind: dtype for dtype, kind in _CLASS_OF_DTYPE.items()} | {
    UntypedStorage: trivet.uint8
}


def damaged(cause: object) -> RuntimeError:
    return RuntimeError(f"load: the file is damaged or incomplete: {cause}")


class Storages:
    """Resolves a pickle's references, each key once, so that shared memory stays shared."""

    def __init__(self, fetch: Fetch, map_location: MapLocation) -> None:
        self.fetch, self.map_location = fetch, map_location
        self.placed: dict[str, TypedStorage] = {}
        self.failure: Exception | None = None

    def resolve(self, reference: tuple[Any, ...]) -> Any:
        if reference[0] == "module":  # the pre-zip format keeps a class's source beside it
            return reference[1]
        _, kind, key, location, count, *view = reference
        dtype = _DTYPE_OF_CLASS[kind]
        if type(count) is not int or count < 0:
            raise damaged(f"storage {key} has a size of {count!r}")
        if any(view):
            raise RuntimeError("load: views of storages, last written by PyTorch 0.4, are not read")
        if key not in self.placed:
            self._place(key, dtype, count * dtype.itemsize, location)
        return TypedStorage(wrap_storage=self.placed[key].untyped(), dtype=dtype)

    def _place(self, key: str, dtype: trivet.dtype, size: int, location: str) -> None:
        try:
            host = TypedStorage(wrap_storage=self.fetch(key, dtype, size), dtype=dtype)
            self.placed[key] = place(host, location, self.map_location)
        except Exception as error:
            self.failure = error
            raise


@dataclass
class Loader:
    pickle_module: Any  # None for weights-only
    options: dict[str, Any]
    map_location: MapLocation

    def load(self, file: IO[bytes], storages: Storages) -> Any:
        if self.pickle_module is None:
            return self.load_plain(file, storages)
        return self.load_trusted(file, storages.resolve)

    def load_trusted(self, file: IO[bytes], resolve: Callable[[Any], Any]) -> Any:
        unpickler = _translating(self.pickle_module.Unpickler)(file, **self.options)
        unpickler.persistent_load = resolve
        return unpickler.load()

    def load_plain(self, file: IO[bytes], storages: Storages | None = None) -> Any:
        unpickler: Any = WeightsOnlyUnpickler(Source(file), **self.options)
        if storages:
            unpickler.persistent_load = storages.resolve
        try:
            return unpickler.load()
        except Refusal as refusal:
            raise pickle.UnpicklingError(*refusal.args) from None
        except (RuntimeError, UnicodeDecodeError):
            raise
        except Exception as error:
            if storages and error is storages.failure:
                raise
            cause = error if isinstance(error, pickle.UnpicklingError) else repr(error)
            raise pickle.UnpicklingError(f"load: the file's pickle is damaged: {cause}") from error


def _translating(base: type) -> type:
    def find_class(self: Any, module: str, name: str) -> Any:
        if (module, name) == ("torch._C", "_VariableFunctionsClass"):  # it holds `torch.relu`
            return trivet
        return base.find_class(self, *loaded_path((module, name)))  # type: ignore[attr-defined]

    return type("Unpickler", (base,), {"find_class": find_class})
