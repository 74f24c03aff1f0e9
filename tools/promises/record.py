"""The file that holds the record. A line has the names that share a signature, and then that."""

import textwrap
from collections import defaultdict
from pathlib import Path

PATH = Path(__file__).resolve().parents[2] / "tests" / "public_api.txt"
HEADING = """\
# What every later release keeps; see docs/compatibility.md. `make promises` adds what is new.
# Names that share a signature share a line, and `=` marks an argument that has a default.
# What has several names has its signature under the first.
"""
WIDTH = 100

# The signatures of each name in each section, which is a module, a class or a command.
Record = dict[str, dict[str, list[str]]]


def read() -> Record:
    record: Record = {}
    for line in PATH.read_text().splitlines() if PATH.exists() else []:
        if line.startswith("["):
            section = record.setdefault(line[1:-1], {})
        elif not line.startswith("#"):
            names, has_signature, signature = line.partition("(")
            for name in names.split():
                section.setdefault(name, []).extend([signature[:-1]] * bool(has_signature))
    return record


def _lines_of(section: dict[str, list[str]]) -> list[str]:
    sharing = defaultdict(list)
    for name, signatures in sorted(section.items()):
        for ending in [f" ({signature})" for signature in signatures] or [""]:
            sharing[ending].append(name)
    return [
        line + ending
        for ending, names in sorted(sharing.items(), key=lambda item: bool(item[0]))
        for line in textwrap.wrap(
            " ".join(names),
            max(WIDTH - len(ending), WIDTH // 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def write(record: Record) -> None:
    lines = [line for title, names in record.items() for line in [f"[{title}]", *_lines_of(names)]]
    PATH.write_text(HEADING + "\n".join(lines) + "\n")
