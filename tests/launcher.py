"""Runs programs in new processes, under the `trivet` command or plain Python."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE_PARENT = str(Path(find_spec("trivet").origin).parents[1])


def python(*arguments, env=None, prefix=(), **options):
    environment = os.environ | (env or {})
    path = [environment.get("PYTHONPATH"), PACKAGE_PARENT]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    command = list(map(str, [*prefix, sys.executable, *arguments]))
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    return subprocess.run(command, env=environment, **options)


def command(*arguments, **options):
    return python("-m", "trivet", *arguments, **options)


def output_of(*arguments, **options):
    """What a program that must succeed prints under `trivet run`."""
    run = command("run", *arguments, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout
