"""Keeps the results in a file, and writes them out between the markers of a page."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from peers import chart, suite
from peers.suite import Result, Row

VERSION = 1
BEGIN = "<!-- `make bench` writes from here -->"
END = "<!-- `make bench` writes up to here -->"


def replace(path: Path, text: str) -> None:
    """An interruption leaves the old file or the new one."""
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_text(text)
    unfinished.replace(path)


class Report:
    """The page's results and its chart lie beside it, under its name."""

    def __init__(self, page: Path) -> None:
        self.page = page
        self.results, self.chart = page.with_suffix(".json"), page.with_suffix(".svg")
        self.surroundings()
        self.rows: dict[str, Row] = {}
        self.import_seconds: dict[str, float] = {}
        if self.results.exists():
            self.load()

    def load(self) -> None:
        stored = json.loads(self.results.read_text())
        if stored["version"] != VERSION:
            raise ValueError(f"{self.results} has version {stored['version']}, not {VERSION}")
        self.import_seconds = stored["import_seconds"]
        for row in stored["rows"]:
            results = {name: Result(**result) for name, result in row["results"].items()}
            self.rows[row["name"]] = Row(row["name"], row["setup"], results)

    def surroundings(self) -> tuple[str, str]:
        before, _, rest = self.page.read_text().partition(BEGIN)
        _, found, after = rest.partition(END)
        if not found:
            raise ValueError(f"{self.page} must have the lines {BEGIN} and {END}")
        return before, after

    def write(self) -> None:
        rows = [self.rows[name] for name in suite.NAMES if name in self.rows]
        stored = {"version": VERSION, "import_seconds": self.import_seconds}
        replace(self.results, json.dumps(stored | {"rows": [*map(asdict, rows)]}, indent=1) + "\n")
        if not rows:
            return
        replace(self.chart, chart.draw(rows))
        parts = [
            f"![Trivet's speed-up over PyTorch on each workload]({self.chart.name})",
            *setups(rows),
            "### Speed-ups",
            "Each is over the fastest peer of its kind. The target is in brackets unless it is 1,\n"
            "and a figure that misses its target is bold.",
            speed_up_table(rows),
            "### Milliseconds a step",
            contender_table(rows, lambda result: three_digits(result.step_ms)),
            *import_note(self.import_seconds),
            "### Peak memory in MB",
            contender_table(rows, lambda result: str(result.peak_mb)),
            *memory_notes(rows),
        ]
        before, after = self.surroundings()
        replace(self.page, "\n\n".join([before + BEGIN, *parts, END + after]))


def three_digits(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}"


def table(titles: list[str], cells: dict[str, list[str]]) -> str:
    lines = [f"| Workload | {' | '.join(titles)} |", "|---|" + "--:|" * len(titles)]
    return "\n".join(lines + [f"| {name} | {' | '.join(row)} |" for name, row in cells.items()])


def speed_up_table(rows: list[Row]) -> str:
    def cell(comparison: suite.Comparison) -> str:
        if comparison.speed_up is None:
            return ""
        figure = f"{comparison.speed_up:.2f}x"
        target = f" ({comparison.target:g})" if comparison.target != 1 else ""
        return (f"**{figure}**" if comparison.is_missed else figure) + target

    titles = [comparison.title for comparison in suite.comparisons(rows[0])]
    return table(titles, {row.name: [*map(cell, suite.comparisons(row))] for row in rows})


def contender_table(rows: list[Row], figure: Callable[[Result], str]) -> str:
    """Of the contenders that share a title, the faster one shows."""

    def cell(row: Row, title: str) -> str:
        name = row.fastest(tuple(name for name in suite.TITLES if suite.TITLES[name] == title))
        return figure(row.results[name]) if name else ""

    titles = [*dict.fromkeys(suite.TITLES.values())]
    titles = [title for title in titles if any(cell(row, title) for row in rows)]
    return table(titles, {row.name: [cell(row, title) for title in titles] for row in rows})


def setups(rows: list[Row]) -> list[str]:
    names: dict[str, list[str]] = {}
    for row in rows:
        names.setdefault(row.setup, []).append(row.name)
    usual, *others = sorted(names, key=lambda setup: -len(names[setup]))
    return [usual, *(f"For {', '.join(names[setup])} instead: {setup}" for setup in others)]


def import_note(seconds: dict[str, float]) -> list[str]:
    note = "`import torch` takes {torch:.2f} s under PyTorch, and {trivet:.2f} s under Trivet."
    return [note.format(**seconds)] if seconds else []


def memory_notes(rows: list[Row]) -> list[str]:
    return [
        f"On {row.name} Trivet peaks at {suite.memory_share(row):.0%} of eager PyTorch's memory. "
        f"The target is at most {suite.MEMORY_TARGETS[row.name]:.0%}."
        for row in rows
        if row.name in suite.MEMORY_TARGETS
    ]
