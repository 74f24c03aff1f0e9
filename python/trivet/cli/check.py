"""`trivet check`: runs the program in a child, so that even its death leaves a report."""

import os
import pickle
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

from .._checker.findings import make_record
from .._checker.page import to_html
from .._checker.report import Report, make_report, to_json
from .._checker.terminal import to_text
from ..compat import finder
from ._usage import errors_in_one_line, fail
from .run import OPTIONS, SIMULATE_VARIABLE, check_output_path, names_program, parse_run, run

DEFAULT_STEPS = "3"
RENDERINGS = {"--json": to_json, "--html": to_html}


def split_options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """This command's own options, and the words that it shares with `trivet run`."""
    own = {}
    shared: list[str] = []
    while words and words[0] != "--" and not names_program(words[0]):
        option, has_value, value = words[0].partition("=")
        is_own = option == "--steps" or option in RENDERINGS
        length = 2 if (is_own or option in OPTIONS) and not has_value else 1
        taken, words = words[:length], words[length:]
        if not is_own:
            shared += taken
        elif len(taken) < length:
            fail(f"{option} needs a value")
        else:
            own[option] = value if has_value else taken[1]
    return own, shared + words


def check_paths(paths: dict[str, str], program: list[str]) -> None:
    taken = {os.path.realpath(program[0])}
    for option, path in paths.items():
        check_output_path(option, path)
        if os.path.realpath(path) in taken:
            fail(f"{option} would overwrite {path!r}, which this command also uses")
        taken.add(os.path.realpath(path))


def become_program(variables: dict[str, str], program: list[str]) -> NoReturn:
    """A launcher of ranks ends by an exception, which must not remove the parent's records."""
    status = 1
    try:
        run(variables, program)
    except SystemExit as ending:
        status = int(ending.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def run_in_child(variables: dict[str, str], program: list[str]) -> int:
    child = os.fork()
    if child == 0:
        become_program(variables, program)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends Ctrl-C to the child too
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    _, status = os.waitpid(child, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return os.waitstatus_to_exitcode(status)


def exit_status_of(report: Report) -> int:
    if report.exit_status < 0:
        return 128 - report.exit_status
    return report.exit_status or int(not report.passed)


def main(words: list[str]) -> NoReturn:
    paths, words = split_options(words)
    steps = paths.pop("--steps", DEFAULT_STEPS)
    if not steps.isdecimal() or int(steps) == 0:
        fail(f"--steps needs a positive whole number, got {steps!r}")
    variables, program = parse_run(words)
    check_paths(paths, program)
    if SIMULATE_VARIABLE in variables:  # or a program that asks for CUDA would pass on the CPU
        variables.setdefault(finder.DEVICE_VARIABLE, "npu")

    with tempfile.TemporaryDirectory(prefix="trivet-check-", ignore_cleanup_errors=True) as folder:
        variables |= {finder.CHECK_VARIABLE: folder, finder.STEPS_VARIABLE: steps}
        status = run_in_child(variables, program)
        saved = [pickle.loads(x.read_bytes()) for x in sorted(Path(folder).glob("*.record"))]
    records = [make_record(*each) for each in saved]
    report = make_report(program, variables.get(finder.DEVICE_VARIABLE), status, records)

    with errors_in_one_line():
        try:
            for option, path in paths.items():
                Path(path).write_text(RENDERINGS[option](report), "utf-8")
        finally:
            encoding = sys.stdout.encoding
            print(to_text(report).encode(encoding, "backslashreplace").decode(encoding), end="")
    sys.exit(exit_status_of(report))
