"""The `trivet` command.

Each command is a module here with a `main(words)`, and is imported only when it is named.
"""

import sys
from importlib import import_module
from typing import NoReturn

from ._usage import COMMANDS, answer_option, fail


def main() -> NoReturn:
    if len(sys.argv) < 2:
        fail("name a command")
    command, *words = sys.argv[1:]
    if command == "help":
        answer_option("--help")
    if command.startswith("-"):
        answer_option(command)
    if command not in COMMANDS:
        fail(f"unknown command {command!r}; to run a script, write `trivet run {command}`")
    import_module(f"{__name__}.{command}").main(words)
    sys.exit(0)
