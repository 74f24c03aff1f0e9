"""`trivet convert`: weights from one format to another, with nothing left out in silence."""

import argparse
import os
import sys
from typing import Any

import trivet

from ..serialization import _checkpoints
from ..serialization._contents import Contents, flatten, number_type, read_contents
from ._usage import errors_in_one_line

_FORMATS = {
    ".ckpt": "ckpt",
    ".safetensors": "safetensors",
    ".pt": "pytorch",
    ".pth": "pytorch",
    ".bin": "pytorch",
}
_EXACT_DTYPES = {
    bool: trivet.bool,
    int: trivet.int64,
    float: trivet.float64,
    complex: trivet.complex128,
}


def _listed(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:8]))
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


def _parts_of(root: Any) -> list[str]:
    """The first words of the names, which are what `--key` usually gets."""
    return list(dict.fromkeys(name.partition(".")[0] for name, _ in flatten(root)))


def _select(root: Any, key: str) -> Any:
    if isinstance(root, dict) and isinstance(root.get(key), dict):
        return root[key]
    prefix = f"{key}."
    part = [(name[len(prefix) :], x) for name, x in flatten(root) if name.startswith(prefix)]
    if not part:
        raise ValueError(f"no name starts with {prefix!r}; the file has {_listed(_parts_of(root))}")
    return _without_clashes(part)


def _without_clashes(items: list[tuple[str, Any]]) -> dict[str, Any]:
    values = {}
    for name, value in items:
        if name in values:
            raise ValueError(f"two values would be named {name!r}")
        values[name] = value
    return values


def _stored_form(value: Any) -> Any:
    """A tensor or a string, or None if neither is exactly this value."""
    if isinstance(value, (trivet.Tensor, str)):
        return value
    kind = number_type(value)
    if kind is None:
        return None
    try:
        return trivet.tensor(value, dtype=_EXACT_DTYPES[kind])
    except (OverflowError, RuntimeError, ValueError):  # an int of more than 64 bits
        return None


def _flat_values(root: Any, target: str) -> dict[str, Any]:
    values = _without_clashes([(name, _stored_form(value)) for name, value in flatten(root)])
    if unfit := [name for name, value in values.items() if value is None]:
        raise ValueError(
            f"{target} can hold tensors, numbers and strings, and so not {_listed(unfit)}. "
            f"Choose a part with --key; the file has {_listed(_parts_of(root))}"
        )
    return values


def _write(contents: Contents, root: Any, target: str, format: str) -> None:
    if format == "pytorch":
        trivet.save(root, target)
        return
    values = _flat_values(root, target)
    has_checksum = contents.checksum_is_right is not None
    if format == "ckpt":
        _checkpoints.write_checkpoint(target, values, has_checksum)
    else:
        framework = "ms" if contents.format == "ckpt" else "pt"
        _checkpoints.write_safetensors(target, values, has_checksum, framework)


def convert(source: str, target: str, key: str | None = None) -> None:
    format = _FORMATS.get(os.path.splitext(target)[1].lower())
    if format is None:
        raise ValueError(f"the suffix of {target} must be one of {', '.join(_FORMATS)}")
    if os.path.exists(target) and os.path.samefile(source, target):
        raise ValueError(f"{source} and {target} are the same file")
    contents = read_contents(source)
    if contents.checksum_is_right is False:
        raise RuntimeError(f"{source} is damaged: its checksum is wrong")
    root = contents.root if key is None else _select(contents.root, key)
    try:
        _write(contents, root, target, format)
    except OSError as error:
        error.filename = error.filename or target
        raise
    if contents.metadata:
        left_out = _listed(list(contents.metadata))
        print(f"trivet: note: the metadata {left_out} is not in {target}", file=sys.stderr)


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser("trivet convert", allow_abbrev=False)
    parser.description = "Rewrites weights in another format, under the same names."
    add = parser.add_argument
    add("source", metavar="IN", help="a .ckpt, .pt or .safetensors file")
    add("target", metavar="OUT", help="the file to write; its suffix gives the format")
    add("--key", help="take only this part, such as model, and drop it from the names")
    arguments = parser.parse_args(words)
    with errors_in_one_line():
        convert(**vars(arguments))
