"""What the check of one process has found. The fields' names are those of the JSON report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, order=True)
class Origin:
    """In the backward pass, the line and the op are those of the forward pass."""

    file: str
    line: int
    phase: str  # "forward" or "backward"
    op: str


@dataclass(frozen=True)
class Call:
    kind: str
    device: str
    dtype: str
    sizes: list[int]
    step: int  # from 1
    number: int


@dataclass
class Finding:
    origin: Origin
    kind: str
    verdict: str
    detail: str
    count: int
    call: Call | None = None  # the first; a rewrite has none
    error: float = 0
    cause: Origin | None = None
    limit: str | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class Measurement:
    origin: Origin
    call: Call
    error: float
    tolerance: float


@dataclass(frozen=True)
class Device:
    device: str
    name: str
    simulated: bool
    total_bytes: int
    peak_bytes: int
    peak_reserved_bytes: int
    peak_origin: Origin


@dataclass
class Record:
    ending: str | None = None  # None while the process runs
    steps: int = 0
    calls: int = 0
    repeated_calls: int = 0
    findings: list[Finding] = field(default_factory=list)
    trace: list[Measurement] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)


def _placed(place: Any) -> tuple[Origin, Call]:
    return Origin(*place[0]), Call(*place[1:])


def _finding(entry: Any, entries: list[Any]) -> Finding:
    place, kind, verdict, detail, count, error, cause = entry
    origin, call = _placed(place)
    cause_origin = _placed(entries[cause][0])[0] if cause >= 0 else None
    return Finding(origin, kind, verdict, detail, count, call, error, cause_origin)


def _rewrite(origin: Any, call: str, limit: str, remedy: str, reason: str, count: int) -> Finding:
    kind, verdict = ("host_fallback", "warning") if remedy == "host" else ("rewrite", "note")
    detail = f"{call}: {reason}"
    return Finding(Origin(*origin), kind, verdict, detail, count, limit=limit, remedy=remedy)


def make_record(ending: str | None, check_report: Any) -> Record:
    """From what a session saves. That happens at every step, so the work is left until now."""
    steps, calls, repeated_calls, entries, rewrites, trace, devices = check_report
    record = Record(ending, steps, calls, repeated_calls)
    record.findings = [_finding(entry, entries) for entry in entries]
    record.findings += [_rewrite(*entry) for entry in rewrites]
    record.trace = [Measurement(*_placed(place), error, limit) for place, error, limit in trace]
    for *figures, origin in devices:
        record.devices.append(Device(*figures, Origin(*origin)))  # type: ignore[call-arg]
    return record
