"""`trivet doctor`: describes this environment, compares it with another, or tests a device."""

import argparse
import os
import sys
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import trivet

from .. import _crash_report
from .._doctor import facts, report, text
from ._usage import CHIPS, errors_in_one_line
from .run import SIMULATE_VARIABLE

if TYPE_CHECKING:
    from ..selftest.comparison import Target

_FIRST_ACCELERATOR = object()


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("trivet doctor", allow_abbrev=False)
    parser.description = "Lists the software, limits, devices and variables that a program gets."
    add, add_one_of = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print JSON, which --against reads")
    add("--simulate", metavar="CHIP", choices=CHIPS, help=f"simulate the npu: {', '.join(CHIPS)}")
    add_one_of("--against", metavar="FILE", help="show only what differs from this saved report")
    add_one_of(
        "--selftest",
        metavar="DEVICE",
        nargs="?",
        const=_FIRST_ACCELERATOR,
        help="check every op on a device against the CPU; by default the first accelerator, or cpu",
    )
    add("--only", metavar="TEXT", help="test the cases with this text, such as conv2d or scan.py")
    arguments = parser.parse_args(words)
    if arguments.only is not None and arguments.selftest is None:
        parser.error("--only needs --selftest")
    if isinstance(arguments.selftest, str):
        try:
            if trivet.device(arguments.selftest).type == "meta":
                parser.error("the device meta computes nothing, so there is nothing to test")
        except RuntimeError as error:
            parser.error(f"unknown device {arguments.selftest!r}: {error}")
    return arguments


def _compare(path: str, as_json: bool) -> None:
    differences = report.differences(report.load(path), facts.collect())
    if as_json:
        print(report.to_json(differences=[difference.as_json() for difference in differences]))
    else:
        print(text.describe_differences(differences))


def _introduce(target: "Target", count: int) -> str:
    lines = [f"Checking {count:,} cases on {target.device}, in both modes, against the CPU."]
    if target.is_float16:
        tolerance = target.tolerance("float32")
        lines.append(f"It multiplies float32 in float16, so the tolerance is {tolerance:g}.")
    if target.saturates:
        lines.append("It saturates, so results with an infinity or a NaN are not compared.")
    return "\n".join(lines)


def _test(device: Any, only: str, as_json: bool) -> bool:
    from ..selftest.runner import SelfTest

    if device is _FIRST_ACCELERATOR:
        available = [name for name, known in facts.devices().items() if known["available"]]
        device = next((name for name in available if name != "cpu"), "cpu")
    test = SelfTest(device, only)
    log, count = sys.stderr if as_json else sys.stdout, len(test.numbers)
    print(_introduce(test.target, count), file=log, flush=True)

    failures, on_host = [], 0
    tqdm.monitor_interval = 0  # no thread may be running when a worker is forked
    for outcome in tqdm(test.run(), total=count, unit=" cases", leave=False, disable=None):
        on_host += outcome.uses_host
        if outcome.failure is not None:
            case = outcome.case
            failures.append({"case": case.place, "code": case.text, "failure": outcome.failure})
            tqdm.write(f"\nFAILED {case.place} {case.text}\n  {outcome.failure}", file=log)
            log.flush()
    passed = count - len(failures)
    share = f" ({on_host:,} of them partly on the host)" if on_host else ""
    print(f"\n{passed:,} passed{share}, {len(failures):,} failed.", file=log)
    if as_json:
        result = vars(test.target) | {"passed": passed, "on_host": on_host, "failures": failures}
        print(report.to_json(facts=facts.collect(), selftest=result))
    return not failures


def main(words: list[str]) -> None:
    arguments = _parse(words)
    if arguments.simulate:
        os.environ[SIMULATE_VARIABLE] = arguments.simulate
    _crash_report.install()
    with errors_in_one_line():
        if arguments.against is not None:
            _compare(arguments.against, arguments.json)
        elif arguments.selftest is not None:
            if not _test(arguments.selftest, arguments.only or "", arguments.json):
                sys.exit(1)
        elif arguments.json:
            print(report.to_json(facts=facts.collect()))
        else:
            print(text.describe(facts.collect()))
