"""The phrases that the terminal and the page share."""

from __future__ import annotations

import math
import os
import signal

from .findings import Call, Device, Finding, Origin
from .report import Report

TITLES = {
    "divergence": "divergence",
    "nan": "NaN",
    "infinity": "infinity",
    "saturation": "saturation",
    "precision": "precision loss",
    "host_fallback": "host fallback",
    "rewrite": "rewrite",
}
HARMLESS = {
    "skipped": "Overflows for the loss scaler to skip",
    "discarded": "Values that are not finite, and that the program discards",
}


def printable(text: str) -> str:
    """Names come from anywhere, and must not steer a terminal or the direction of text."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def location(file: str, line: int) -> str:
    inside = os.path.join(os.getcwd(), "")
    return f"{file.removeprefix(inside)}:{line}" if file else "(no line)"


def where(origin: Origin) -> str:
    return location(origin.file, origin.line)


def action(origin: Origin) -> str:
    op = origin.op or "a call"
    return f"backward of {op}" if origin.phase == "backward" else op


def result(call: Call) -> str:
    return f"{call.kind} to {call.dtype} {call.sizes}"


def figure(error: float) -> str:
    return f"{error:.1e}" if math.isfinite(error) else "not finite"


def explanation(finding: Finding) -> str:
    if finding.call is None:
        remedy = "runs on the host" if finding.remedy == "host" else finding.remedy
        return f"{remedy} ({finding.detail})"
    if finding.kind == "precision":
        return f"{finding.call.kind} {finding.detail}; error up to {figure(finding.error)}"
    text = finding.detail
    if finding.kind == "divergence" and math.isfinite(finding.error):
        text += f"; error up to {figure(finding.error)}"
    if finding.cause:
        text += f"; the infinity is from {action(finding.cause)} at {where(finding.cause)}"
    return text


def occasion(finding: Finding) -> str:
    text = f"{where(finding.origin)}, {action(finding.origin)}"
    return f"{text}, in step {finding.call.step} ({result(finding.call)})" if finding.call else text


def size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def device_name(device: Device) -> str:
    facts = ", ".join(filter(None, [device.name, "simulated" if device.simulated else ""]))
    return f"{device.device} ({facts})" if facts else device.device


def memory(device: Device) -> str:
    if device.peak_bytes == 0:
        return "its allocator does not count memory"
    text = f"peak memory {size(device.peak_bytes)}"
    if device.total_bytes > 0:
        text += f" of {size(device.total_bytes)} ({device.peak_bytes / device.total_bytes:.1%})"
    return f"{text}, at {where(device.peak_origin)}; {size(device.peak_reserved_bytes)} reserved"


def extent(report: Report) -> str:
    text = f"{counted(report.calls, 'call')} in {counted(report.steps, 'optimizer step')}"
    if report.repeated_calls > 0:
        text += f", {report.repeated_calls:,} of them repeated on the CPU"
    return text


def idleness(report: Report) -> str | None:
    """Why a run that has not failed proves nothing."""
    if report.calls == 0:
        return "nothing was checked, since the program ran no op"
    is_accelerated = (report.device or "cpu").partition(":")[0] not in ("cpu", "meta")
    if is_accelerated and not report.devices:
        return f"nothing was checked on {report.device}, since the program ran no op there"
    return None


def verdict(report: Report) -> str:
    if report.passed:
        return idleness(report) or ("passed" if report.lines else "passed, with nothing to report")
    reasons = [
        f"{TITLES[kind]} at {where(first.origin)}"
        for kind, first in report.first.items()
        if first and first.verdict == "failure"
    ]
    if report.exit_status > 0:
        reasons.append(f"the program ended with status {report.exit_status}")
    elif report.exit_status < 0:
        reasons.append(f"the program was killed ({signal.strsignal(-report.exit_status)})")
    if report.ending == "skipped steps":
        reasons.append("the loss scaler skips every step")
    return f"FAILED: {'; '.join(reasons)}"
