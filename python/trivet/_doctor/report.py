"""The saved report, and how two of them differ."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .facts import Facts
from .secrets import without_logins, without_secrets

FORMAT, VERSION = "trivet-doctor", 1
ABSENT = object()

_LARGEST_FILE = 16 << 20
_DEEPEST = 8
_REMEDY = "Make one with `trivet doctor --json > FILE`"

Path = tuple[str, ...]


def to_json(**parts: Any) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, **parts}, indent=2)


def _leaves(facts: Facts, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, value in facts.items():
        path = (*above, name)
        if isinstance(value, dict) and len(path) < _DEEPEST:
            yield from _leaves(value, path)
        else:
            yield path, value


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    members = {}
    for name, value in items:
        if name in members:
            raise ValueError(f"it names {name!r} twice")
        members[name] = value
    return members


def _parse(data: bytes) -> Facts:
    if len(data) > _LARGEST_FILE:
        raise ValueError("it is far too large")
    if not data.strip():
        raise ValueError("it is empty")
    try:
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"it is not JSON at {place} ({error.msg})") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError("it is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    version, facts = document.get("version"), document.get("facts")
    if type(version) is not int or version < 1:
        raise ValueError('its "version" is not a positive whole number')
    if version > VERSION:
        raise ValueError(f"it has version {version}, and this Trivet reads up to {VERSION}")
    if not isinstance(facts, dict) or not facts:
        raise ValueError('it has no "facts"')
    for path, value in _leaves(facts):
        _check_fact(path, value)
    return facts


def _check_fact(path: Path, value: Any) -> None:
    if len(path) == 1:
        kind, is_right = "a group of facts", False
    elif path[0] == "environment":
        kind, is_right = "a string", len(path) == 2 and isinstance(value, str)
    elif path[-1].endswith("_bytes"):
        kind = "a number of bytes, or null"
        is_right = value is None or (type(value) is int and 0 <= value < 2**64)
    else:
        kind, is_right = "a single value", not isinstance(value, (list, dict))
    if not is_right:
        raise ValueError(f"{'.'.join(path)!r} is not {kind}")


def load(path: str) -> Facts:
    with open(path, "rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    try:
        return _parse(data)
    except ValueError as error:
        raise ValueError(f"cannot read the report {path}: {error}. {_REMEDY}") from None


@dataclass(frozen=True)
class Difference:
    path: Path
    saved: Any  # either may be ABSENT
    here: Any

    def as_json(self) -> dict[str, Any]:
        sides = {"saved": self.saved, "here": self.here}
        return {"fact": self.path} | {side: x for side, x in sides.items() if x is not ABSENT}


def _agree(path: Path, saved: Any, here: Any) -> bool:
    """What is free changes by the second, and so counts only beyond a factor of two."""
    if path[-1].startswith("free_") and type(saved) is type(here) is int:
        return max(saved, here) <= 2 * min(saved, here)
    return bool(saved == here)


def _shown(path: Path, value: Any) -> Any:
    """A saved report may have been edited, or come from a release that hid less."""
    if not isinstance(value, str):
        return value
    return without_secrets(path[1], value) if path[0] == "environment" else without_logins(value)


def differences(saved: Facts, here: Facts) -> list[Difference]:
    there, now = ({path: _shown(path, x) for path, x in _leaves(side)} for side in (saved, here))
    sections = list(here | saved)
    paths = sorted(now | there, key=lambda path: sections.index(path[0]))
    pairs = [Difference(path, there.get(path, ABSENT), now.get(path, ABSENT)) for path in paths]
    return [pair for pair in pairs if not _agree(pair.path, pair.saved, pair.here)]
