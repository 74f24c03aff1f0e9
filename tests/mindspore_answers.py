"""Compares Trivet's `mindspore` with answers recorded from the real one.

A script is a plain MindSpore program, mindspore_face/scripts/NAME.py, that ends by calling `report`
(see reporting.py there). NAME.json holds what real MindSpore answered. To record it:

    python tests/mindspore_answers.py PATH/TO/PYTHON/WITH/MINDSPORE [NAME...]
"""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parent / "mindspore_face/scripts"
# Names a Python that has real MindSpore. `make test-mindspore` sets it.
REAL_PYTHON = os.environ.get("MINDSPORE_PYTHON")
_MARK = "\nanswers: "


def script_names():
    return sorted(path.stem for path in SCRIPTS.glob("*.json"))


def _answers_in(output):
    return json.loads(output.rpartition(_MARK)[2].splitlines()[0])


def run_real(*arguments, python=REAL_PYTHON):
    """What a program prints under real MindSpore."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"GLOG_v": "3"}
    command = [python, *map(str, arguments)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-4000:]
    return run.stdout


def recorded_answers(name):
    return json.loads((SCRIPTS / f"{name}.json").read_text())


@functools.cache
def real_answers(name, python=REAL_PYTHON):
    return _answers_in(run_real(SCRIPTS / f"{name}.py", python=python))


@functools.cache
def trivet_answers(name, mode):
    from launcher import output_of

    return _answers_in(output_of("--mode", mode, SCRIPTS / f"{name}.py"))


def record(name, python):
    answers = real_answers(name, python)
    compact = functools.partial(json.dumps, separators=(",", ":"))
    lines = [f"{compact(case)}: {compact(answer)}" for case, answer in answers.items()]
    (SCRIPTS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for case, answer in answers.items():
        if isinstance(answer, dict) and "failed" in answer:
            print(f"{name}: {case} failed: {answer['failed']}")


if __name__ == "__main__":
    for script in sys.argv[2:] or script_names():
        record(script, sys.argv[1])
