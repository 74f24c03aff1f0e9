"""The facts and their differences, for people to read."""

import os
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from tqdm import tqdm

from .facts import Facts
from .report import ABSENT, Difference, Path

_WIDTH = 100


def _printable(text: str) -> str:
    """Neither a variable nor a saved report may steer the terminal."""
    return text if text.isprintable() and text == text.strip() != "" else repr(text)


def _label(section: str, name: str) -> str:
    is_variable = section == "environment"
    return _printable(name if is_variable else name.removesuffix("_bytes").replace("_", " "))


def _value(name: str, value: Any) -> str:
    if value is ABSENT:
        return "(absent)"
    if value is None:
        return "no limit"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name.endswith("_bytes") and isinstance(value, int):
        return f"{value} B" if value < 1024 else tqdm.format_sizeof(value, "iB", divisor=1024)
    return _printable(str(value))


def _device_rows(name: str, facts: Facts) -> Iterator[tuple[str, str]]:
    if "reason" in facts:
        summary = f"unavailable: {' '.join(facts['reason'].split())}"
    elif "name" in facts:
        free, total = (_value(key, facts[key]) for key in ("free_bytes", "total_bytes"))
        summary = f"{facts['name']}, {free} free of {total}"
    else:
        summary = "available" if facts["available"] else "unavailable"
    for line in textwrap.wrap(summary, _WIDTH - 12, break_long_words=False, break_on_hyphens=False):
        yield name, _printable(line)
        name = ""
    for key, inner in facts.items():
        if key == "versions":
            yield "", _printable(", ".join(map(" ".join, inner.items())))
        elif isinstance(inner, dict):
            yield from _device_rows(key, inner)


def describe(facts: Facts) -> str:
    blocks = []
    for section, members in facts.items():
        if section == "devices":
            rows = [row for item in members.items() for row in _device_rows(*item)]
        else:
            rows = [(_label(section, name), _value(name, x)) for name, x in members.items()]
        width = max((len(label) for label, _ in rows), default=0)
        blocks.append("\n".join([f"{section}:", *(f"  {a:<{width}}  {b}" for a, b in rows)]))
    return "\n\n".join(blocks)


def _sides(path: Path, saved: Any, here: Any) -> Iterator[tuple[str, str]]:
    if path[-1].endswith("PATH") and isinstance(saved, str) and isinstance(here, str):
        old, new = saved.split(os.pathsep), here.split(os.pathsep)
        if set(old) != set(new):  # or else only the order differs, which the whole values show
            yield from (("only saved", _printable(entry)) for entry in old if entry not in new)
            yield from (("only here", _printable(entry)) for entry in new if entry not in old)
            return
    texts = [_value(path[-1], saved), _value(path[-1], here)]
    yield from zip(
        ("saved", "here"), map(repr, (saved, here)) if len(set(texts)) == 1 else texts, strict=True
    )


def describe_differences(differences: list[Difference]) -> str:
    blocks = []
    for section, group in groupby(differences, key=lambda difference: difference.path[0]):
        lines = [f"{_printable(section)}:"]
        for one in group:
            lines.append("  " + " ".join(_label(section, name) for name in one.path[1:]))
            lines += [f"    {side:<10}  {x}" for side, x in _sides(one.path, one.saved, one.here)]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) or "Nothing differs."
