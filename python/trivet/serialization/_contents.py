"""What a file of weights holds, as named values, whichever of the three formats it is in."""

import os
import pickle
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import _C
from . import _checkpoints, load

# What a tensor or a number is called if it is all that a file holds.
_LONE_VALUE = "value"
_NUMBERS = (bool, int, float, complex)
# A few bytes of pickle can hold a list that contains itself, or that doubles at every level.
_MOST_CHARACTERS = 1 << 24


@dataclass
class Contents:
    format: str  # as `_C.identify_file` names it
    root: Any  # a flat dict, or whatever `save` was given
    checksum_is_right: bool | None = None
    metadata: dict[str, str] = field(default_factory=dict)


def identify(path: str) -> tuple[str, str]:
    """The format and a description of it, from the file's first bytes."""
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise ValueError(f"{path} is a pipe or a device; copy it to a file first")
    return _C.identify_file(path)


def _read_pytorch(path: str, device: str) -> Any:
    try:
        return load(path, map_location=device, mmap=device == "meta" and zipfile.is_zipfile(path))
    except (RuntimeError, pickle.UnpicklingError, EOFError, UnicodeError) as error:
        cause = str(error).removeprefix("load: ").removeprefix("Weights only load failed: ")
        refusal, advice, _ = cause.partition(" If you trust the file")
        if advice:
            cause = (
                f"{refusal} This command runs no code from a file. If you trust it, load it in a "
                "script with weights_only=False, and save its tensors alone."
            )
        raise RuntimeError(f"{path}: {cause}") from None


def _safetensors_notes(path: str) -> dict[str, str]:
    """The metadata that is neither a value nor about the file itself."""
    _, metadata = _checkpoints._safetensors_header(path)
    return {
        key: text
        for key, text in sorted(metadata.items())
        if key not in ("format", _checkpoints._CHECKSUM) and not key.startswith(_checkpoints._TEXT)
    }


def read_contents(path: str, device: str = "cpu") -> Contents:
    """On "meta", tensors have sizes and no elements."""
    format, description = identify(path)
    if format == "pytorch":
        return Contents(format, _read_pytorch(path, device))
    if format == "ckpt":
        return Contents(format, *_checkpoints.read_checkpoint(path, device=device))
    if format == "safetensors":
        values, is_right = _checkpoints.read_safetensors(path, device=device)
        return Contents(format, values, is_right, _safetensors_notes(path))
    raise ValueError(f"{path} is not a .ckpt, .pt or .safetensors file: it is {description}")


def number_type(value: Any) -> type | None:
    """The type of a number, or the one type that all items of a list of numbers have."""
    kinds = set(map(type, value)) if isinstance(value, (list, tuple)) else {type(value)}
    return kinds.pop() if len(kinds) == 1 and kinds.issubset(_NUMBERS) else None


def flatten(root: Any) -> Iterator[tuple[str, Any]]:
    """The values in nested dicts and lists, named by their keys with dots between them.

    A list of numbers is one value. Two values may come to have one name.
    """
    characters = 0
    pending: list[tuple[str | None, Any]] = [(None, root)]
    while pending:
        name, value = pending.pop()
        is_nested = isinstance(value, (dict, list, tuple))
        if is_nested and number_type(value) is None:
            prefix = "" if name is None else f"{name}."
            characters += len(value) * (len(prefix) + 1)
            if characters > _MOST_CHARACTERS:
                raise ValueError("the file's dicts and lists contain themselves, or are too many")
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([(f"{prefix}{key}", item) for key, item in items])
        else:
            yield _LONE_VALUE if name is None else name, value
