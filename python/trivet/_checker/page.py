"""The report as one HTML file, which loads nothing and runs no script.

It is built as a tree and then serialized, so no name or path can become markup.
"""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Iterator
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from . import wording
from .findings import Finding, Measurement
from .report import Report

WIDTH, HEIGHT = 1000, 340
LEFT, RIGHT, TOP, BOTTOM = 52, 12, 26, 34
WORST_CALLS = 10
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def _tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """Text comes before the elements. An attribute is spelled as in `class_` or `http_equiv`."""
    spelled = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()}
    texts = {key: f"{x:.1f}" if isinstance(x, float) else str(x) for key, x in spelled.items()}
    element = Element(name, texts)
    element.text = "".join(wording.printable(each) for each in children if isinstance(each, str))
    element.extend(each for each in children if isinstance(each, Element))
    return element


def _row(*cells: Element | str, cell: str = "td") -> Element:
    return _tag("tr", *(_tag(cell, each) for each in cells))


class _Plot:
    """Calls in the order in which they ran, against their error on a logarithmic scale."""

    def __init__(self, trace: list[Measurement]) -> None:
        self.trace = trace
        figures = [x for each in trace for x in (each.error, each.tolerance) if 0 < x < math.inf]
        self.lowest = max(math.floor(math.log10(min([*figures, 1e-7]))), -17)
        self.slot = (WIDTH - LEFT - RIGHT) / len(trace)

    def x(self, index: float) -> float:
        return LEFT + (index + 0.5) * self.slot

    def y(self, error: float) -> float:
        """Zero has a row of its own at the bottom, and whatever is above one lies on the top."""
        power = max(math.log10(min(error, 1)), self.lowest) if error > 0 else self.lowest - 1
        return TOP + (HEIGHT - TOP - BOTTOM) * power / (self.lowest - 1)

    def backward_bands(self) -> Iterator[Element]:
        start = None
        for index, phase in enumerate([*(each.origin.phase for each in self.trace), "forward"]):
            if phase == "backward" and start is None:
                start = index
            elif phase == "forward" and start is not None:
                left, width = self.x(start - 0.5), (index - start) * self.slot
                height = HEIGHT - TOP - BOTTOM
                yield _tag("rect", x=left, y=TOP, width=width, height=height, class_="band")
                if width > 70:
                    yield _tag("text", "backward", x=left + 6, y=TOP - 8)
                start = None

    def axes(self) -> Iterator[Element]:
        powers = range(0, self.lowest - 1, -1 if self.lowest > -11 else -2)
        for label, error in [*((f"1e{p}" if p else "1", 10.0**p) for p in powers), ("0", 0.0)]:
            y = self.y(error)
            yield _tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y, y2=y, class_="grid")
            yield _tag("text", label, x=LEFT - 8, y=y + 4, text_anchor="end")
        for index in range(0, len(self.trace), math.ceil(len(self.trace) / 10)):
            yield _tag("text", str(index + 1), x=self.x(index), y=HEIGHT - 12, text_anchor="middle")

    def tolerances(self) -> Element:
        steps = (
            f"M{self.x(index - 0.5):.1f} {self.y(each.tolerance):.1f}h{self.slot:.2f}"
            for index, each in enumerate(self.trace)
        )
        return _tag("path", d="".join(steps), class_="tolerance")

    def points(self) -> Iterator[Element]:
        for index, each in enumerate(self.trace):
            is_wrong = each.error > each.tolerance
            yield _tag(
                "circle",
                _tag("title", " | ".join(_cells_of(each))),
                cx=self.x(index),
                cy=self.y(each.error),
                r=5 if is_wrong else 3.5 if each.error > 0 else 2,
                class_="failure" if is_wrong else each.origin.phase,
            )

    def draw(self) -> Element:
        parts = [*self.backward_bands(), *self.axes(), self.tolerances(), *self.points()]
        label = "The error of each call"
        return _tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)


def _cells_of(each: Measurement) -> list[str]:
    figures = map(wording.figure, (each.error, each.tolerance))
    place = wording.where(each.origin), wording.action(each.origin), wording.result(each.call)
    return [*place, *figures]


def _errors(trace: list[Measurement]) -> Iterator[Element]:
    yield _tag("h2", "Error, layer by layer")
    if not trace:
        yield _tag("p", "No call was repeated: the CPU in eager mode is the reference itself.")
        return
    yield _tag(
        "p",
        f"The calls of step {trace[0].call.step}, in order. Each is compared with the CPU from the "
        "same inputs, relative to its largest element. Point at one to see its line.",
    )
    yield _Plot(trace).draw()
    keys = {"forward": "forward", "backward": "backward", "failure": "beyond the tolerance"}
    legend = [_tag("span", text, class_=name) for name, text in keys.items()]
    yield _tag("p", *legend, _tag("span", "tolerance", class_="dash"), class_="legend")
    inexact = [(number, each) for number, each in enumerate(trace, 1) if each.error > 0]
    inexact.sort(key=lambda item: (item[1].error > item[1].tolerance, item[1].error), reverse=True)
    if inexact:
        heading = _row("Call", "Line", "Op", "Result", "Error", "Tolerance", cell="th")
        rows = (_row(str(number), *_cells_of(each)) for number, each in inexact[:WORST_CALLS])
        yield _tag("table", heading, *rows)


def _table_of(findings: Iterable[Finding], names_lines: bool = False) -> Element:
    rows = (
        _row(
            _tag("span", wording.TITLES[each.kind], class_=f"kind {each.verdict}"),
            wording.occasion(each) if names_lines else wording.action(each.origin),
            f"{each.count:,} \N{MULTIPLICATION SIGN}",
            wording.explanation(each),
        )
        for each in findings
    )
    return _tag("table", *rows, class_="findings")


def _body(report: Report) -> Iterator[Element]:
    yield _tag("h1", "trivet check ", _tag("code", shlex.join(report.program)))
    tone = "failure" if not report.passed else "warning" if wording.idleness(report) else "sound"
    yield _tag("p", wording.verdict(report), class_=f"verdict {tone}")
    yield _tag("p", f"Checked {wording.extent(report)}.")
    for device in report.devices:
        yield _tag("p", f"{wording.device_name(device)}: {wording.memory(device)}.")
    if firsts := [each for each in report.first.values() if each]:
        yield _tag("h2", "The first of each kind")
        yield _table_of(firsts, names_lines=True)
    yield from _errors(report.trace)
    if report.lines:
        yield _tag("h2", "Line by line")
    for line in report.lines:
        title = _tag("h3", wording.location(line.file, line.line), _tag("code", line.source))
        yield _tag("section", title, _table_of(line.findings))
    for verdict, heading in wording.HARMLESS.items():
        if findings := [each for each in report.harmless if each.verdict == verdict]:
            yield _tag("h2", heading)
            yield _table_of(findings, names_lines=True)


def to_html(report: Report) -> str:
    style = Element("style")
    style.text = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", http_equiv="Content-Security-Policy", content=CONTENT_POLICY),
        _tag("title", f"trivet check {shlex.join(report.program)}"),
        style,
    )
    page = _tag("html", head, _tag("body", *_body(report)), lang="en")
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"
