"""Joins the records of a program's processes into one report, and gives its JSON form."""

from __future__ import annotations

import dataclasses
import itertools
import json
import linecache
import math
from dataclasses import dataclass
from typing import Any

from .. import _C
from .findings import Device, Finding, Measurement, Record

FORMAT_VERSION = 1
FIRSTS = ("divergence", "nan", "infinity", "saturation")
VERDICTS = ("failure", "warning", "note", "skipped", "discarded")  # the gravest first


@dataclass
class Line:
    file: str
    line: int
    source: str
    findings: list[Finding]


@dataclass
class Report:
    program: list[str]
    device: str | None  # that the command line names
    passed: bool
    exit_status: int  # the program's; minus the signal that killed it
    ending: str
    steps: int
    calls: int
    repeated_calls: int
    first: dict[str, Finding | None]
    lines: list[Line]
    harmless: list[Finding]
    devices: list[Device]
    trace: list[Measurement]


def _merged(findings: list[Finding]) -> list[Finding]:
    """One for all the steps and processes in which a line did the same, in order of appearance."""
    merged: dict[Any, Finding] = {}
    for each in findings:
        about = each.call.kind if each.call else each.detail.partition(":")[0]
        key = (each.origin, each.kind, each.verdict, each.limit, each.remedy, about)
        if known := merged.get(key):
            known.count += each.count
            known.error = max(known.error, each.error)
        else:
            merged[key] = dataclasses.replace(each)
    return list(merged.values())


def _by_line(findings: list[Finding]) -> list[Line]:
    def line_of(each: Finding) -> tuple[str, int]:
        return each.origin.file, each.origin.line

    def order(each: Finding) -> tuple[Any, ...]:
        return line_of(each), each.origin.phase == "backward", VERDICTS.index(each.verdict)

    groups = itertools.groupby(sorted(findings, key=order), line_of)
    return [Line(*line, linecache.getline(*line).strip(), list(group)) for line, group in groups]


def _first(findings: list[Finding], kind: str) -> Finding | None:
    """A failure comes before any warning."""
    of_kind = (each for each in findings if each.kind == kind)
    return min(of_kind, key=lambda each: VERDICTS.index(each.verdict), default=None)


def make_report(
    program: list[str], device: str | None, exit_status: int, records: list[Record]
) -> Report:
    busiest = max(records, key=lambda record: record.calls, default=Record())
    findings = _merged([each for record in records for each in record.findings])
    harmless = [each for each in findings if each.verdict in ("skipped", "discarded")]
    notable = [each for each in findings if each.verdict not in ("skipped", "discarded")]
    traces = [record.trace for record in records if record.trace]
    return Report(
        program=program,
        device=device,
        passed=exit_status == 0
        and busiest.ending != "skipped steps"
        and all(each.verdict != "failure" for each in notable),
        exit_status=exit_status,
        ending=busiest.ending or "exit",
        steps=busiest.steps,
        calls=sum(record.calls for record in records),
        repeated_calls=sum(record.repeated_calls for record in records),
        first={kind: _first(notable, kind) for kind in FIRSTS},
        lines=_by_line(notable),
        harmless=harmless,
        devices=[each for record in records for each in record.devices],
        trace=max(traces, key=lambda trace: max(each.error for each in trace), default=[]),
    )


def _fields(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """An origin's fields are inlined. JSON has no infinity, so such a figure is null."""
    fields: dict[str, Any] = {}
    for name, value in items:
        if name == "origin":
            fields |= value
        else:
            fields[name] = None if isinstance(value, float) and not math.isfinite(value) else value
    return fields


def to_json(report: Report) -> str:
    header = {"format": "trivet-check", "version": FORMAT_VERSION, "trivet": _C.version}
    return json.dumps(header | dataclasses.asdict(report, dict_factory=_fields), indent=1) + "\n"
