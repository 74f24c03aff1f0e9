"""The report as plain text."""

from collections.abc import Iterator

from . import wording
from .report import Line, Report


def _rows(line: Line) -> Iterator[str]:
    yield f"{wording.location(line.file, line.line)}: {line.source}".rstrip(": ")
    for each in line.findings:
        mark = "!" if each.verdict == "failure" else " "
        what = f"{wording.action(each.origin)}, {each.count:,} x"
        yield f"{mark} {wording.TITLES[each.kind]:<14}  {what}: {wording.explanation(each)}"


def _summary(report: Report) -> Iterator[str]:
    for verdict, title in wording.HARMLESS.items():
        origins = (each.origin for each in report.harmless if each.verdict == verdict)
        if places := list(dict.fromkeys(map(wording.where, origins))):
            more = f" and {len(places) - 3} more" if len(places) > 3 else ""
            yield f"{title}: {', '.join(places[:3])}{more}"
    for kind, first in report.first.items():
        if first:
            yield f"First {wording.TITLES[kind]}: {wording.occasion(first)}"
    for device in report.devices:
        yield f"{wording.device_name(device)}: {wording.memory(device)}"
    yield f"Checked {wording.extent(report)}"
    yield f"trivet check: {wording.verdict(report)}"


def to_text(report: Report) -> str:
    paragraphs = [*map(_rows, report.lines), _summary(report)]
    return "\n\n".join("\n".join(map(wording.printable, rows)) for rows in paragraphs) + "\n"
