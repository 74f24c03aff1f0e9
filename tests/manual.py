"""Reads the manual's pages. Words after a code block's language tell the tests what it is:

    python              runs under `trivet run`, in one namespace with the page's others
    python fragment     is only parsed
    text output         is what the Python block before it prints
    console run         has commands after `$ `, which run after the Python, and their output
    any file=NAME       is written to that file, in the empty folder where all these run
    any from=PATH       is an excerpt of that file of the project

In an output `...` stands for any text, and a decimal number may be 1% off. What a page's examples
take for granted, such as a `model`, is in tests/docs/preludes/PAGE.py.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)


@dataclass
class Block:
    place: str
    language: str
    words: dict[str, str]
    text: str


def blocks_of(page):
    text, blocks = page.read_text(), []
    for match in FENCED.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        language, *words = match[1].split() or [""]
        named = dict(word.partition("=")[::2] for word in words)
        blocks.append(Block(f"{page.name}:{line}", language, named, textwrap.dedent(match[2])))
    return blocks


def prose_of(page):
    return FENCED.sub("", page.read_text())


def in_one_line(text):
    return " ".join(text.split())


def is_shown_by(expected, found):
    parts = re.split(r"( ?\.\.\. ?|\d+\.\d+)", in_one_line(expected))
    pattern = "".join(
        re.escape(part) if i % 2 == 0 else ".*?" if "..." in part else r"(\d+\.\d+)"
        for i, part in enumerate(parts)
    )
    match = re.fullmatch(pattern, in_one_line(found))
    numbers = [part for part in parts[1::2] if "..." not in part]
    return match is not None and all(map(_is_near, numbers, match.groups()))


def _is_near(shown, found):
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    return abs(float(shown) - float(found)) <= max(0.01 * float(shown), 1.5 * last_digit)
