"""`trivet run`: replaces itself with a fresh interpreter, or starts one for each rank.

So the program sees nothing of the launcher but its environment, from which compat/startup installs
the import finder.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import trivet

from .. import _launchers
from ..compat import finder, startup
from . import _ranks
from ._usage import CHIPS, answer_option, fail

SIMULATE_VARIABLE = "TRIVET_SIMULATE"
RANKS_VARIABLE = "LOCAL_WORLD_SIZE"


def check_device(name: str) -> None:
    try:
        device = trivet.device(name)
    except RuntimeError as error:
        fail(f"unknown device {name!r}: {error}")
    if device.type == "npu":
        return  # the program itself starts the driver or the simulator, which say what is missing
    try:
        trivet.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).rpartition("is not available: ")[2].removeprefix("zeros: ")
        remedy = "" if "--device cpu" in cause else "; --device cpu runs the program on the CPU"
        fail(f"device {name!r} is not available: {cause}{remedy}")


def names_program(word: str) -> bool:
    return word == "-" or word.startswith(("-m", "-c")) or not word.startswith("-")


def check_mode(name: str) -> None:
    if name not in ("eager", "graph"):
        fail(f"unknown mode {name!r}; the modes are eager and graph")


def check_chip(name: str) -> None:
    if name not in CHIPS:
        fail(f"unknown chip {name!r}; the chips are {', '.join(CHIPS)}")


def check_rank_count(text: str) -> None:
    if not text.isdecimal() or int(text) == 0:
        fail(f"--nproc needs a positive whole number, got {text!r}")
    if (launched := _launchers.place()) and launched.size > 1:
        fail(f"mpirun or srun has started {launched.size} ranks already, so leave out --nproc")


def check_output_path(option: str, name: str) -> None:
    """Now, since the file is written only when the program ends."""
    place = name if os.path.exists(name) else os.path.dirname(name) or "."
    if not name or os.path.isdir(name) or not os.access(place, os.W_OK):
        fail(f"{option} needs a file that can be written, got {name!r}")
    if name.endswith(".py"):  # the file was left out, and this is the program
        fail(f"{option} would overwrite {name!r}; name its own file first, and then the script")


# Each option's check, the variable that carries it to the program, and a value for the message.
OPTIONS: dict[str, tuple[Callable[[str], None], str, str]] = {
    "--device": (check_device, finder.DEVICE_VARIABLE, "cpu"),
    "--mode": (check_mode, finder.MODE_VARIABLE, "graph"),
    "--nproc": (check_rank_count, RANKS_VARIABLE, "2"),
    "--profile": (partial(check_output_path, "--profile"), finder.PROFILE_VARIABLE, "trace.json"),
    "--simulate": (check_chip, SIMULATE_VARIABLE, "Ascend910B4"),
}
# The options without a value, and the variable that each sets to 1.
SWITCHES = {"--strict": "TRIVET_STRICT", "-u": "PYTHONUNBUFFERED"}


def parse_run(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options as variables, and the program with its arguments, which are not looked into."""
    variables = {}
    while words and words[0] != "--" and not names_program(words[0]):
        word, *words = words
        option, has_value, value = word.partition("=")
        if word in SWITCHES:
            variables[SWITCHES[word]] = "1"
            continue
        if option not in OPTIONS:
            answer_option(word)
        check, variable, example = OPTIONS[option]
        if not has_value:
            if not words:
                fail(f"{option} needs a value, such as {example}")
            value, *words = words
        check(value)
        variables[variable] = value
    if words in ([], ["--"], ["-m"], ["-c"]):
        fail("name a script, or a module with -m")
    if words[0] in ("python", "python3") and not os.path.isfile(words[0]):
        fail(f"this command takes the place of `{words[0]}`, so leave that word out")
    return variables, words


def run(variables: dict[str, str], program: list[str]) -> NoReturn:
    environment = os.environ | variables
    launched = None if "RANK" in os.environ else _launchers.place()
    if trace := variables.get(finder.PROFILE_VARIABLE):
        # The program may change its folder. Its children, and ranks, write files of their own.
        writer = 0 if launched and launched.size > 1 else os.getpid()
        environment[finder.PROFILE_VARIABLE] = f"{writer}:{os.path.abspath(trace)}"
    path = [os.path.dirname(startup.__file__), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))

    def become(rank: dict[str, str]) -> NoReturn:
        os.execve(sys.executable, [sys.executable, *program], environment | rank)

    if count := variables.get(RANKS_VARIABLE):
        _ranks.run_ranks(int(count), become)
    if launched:
        _ranks.run_launched_rank(launched, become)
    become({})


def main(words: list[str]) -> NoReturn:
    run(*parse_run(words))
