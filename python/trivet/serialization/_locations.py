"""`map_location`: the device on which a loaded storage ends up."""

from collections.abc import Callable
from typing import Any, TypeAlias

import trivet

from ..storage import TypedStorage

MapLocation: TypeAlias = Callable[[Any, str], Any] | trivet.device | str | dict[str, str] | None


def default_restore_location(storage: TypedStorage, location: str) -> TypedStorage:
    device = trivet.device(location)
    if trivet._C.device_count(trivet._C.resolve_device(device)) == 0:
        raise RuntimeError(
            f"load: a tensor is to be put on {location}, which is not available; "
            "pass map_location='cpu', or use `trivet run --device cpu`"
        )
    return storage.to(device=device)


def place(storage: TypedStorage, saved_on: str, map_location: MapLocation) -> TypedStorage:
    if isinstance(map_location, (str, trivet.device)):
        return default_restore_location(storage, str(map_location))
    if isinstance(map_location, dict):
        return default_restore_location(storage, map_location.get(saved_on, saved_on))
    chosen = None if map_location is None else map_location(storage, saved_on)
    return default_restore_location(storage, saved_on) if chosen is None else chosen
