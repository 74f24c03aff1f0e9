"""The `trivet` command.

`trivet run` replaces itself with a fresh interpreter, so the program sees nothing of the launcher
but its environment, from which compat/startup installs the import finder.
"""

import os
import signal
import sys
from typing import Any, NoReturn

import trivet

from .compat import finder, startup

CHIPS = ("Ascend910A", "Ascend910B4", "Ascend310P3")
SIMULATE_VARIABLE = "TRIVET_SIMULATE"

USAGE = """\
usage: trivet run [--device D] [--mode M] [--simulate CHIP] [--strict]
                  (script.py | -m module | -c code) [args ...]
       trivet inspect [--graph] FILE
       trivet convert [--key KEY] IN OUT"""
HELP = f"""{USAGE}
       trivet --help | --version

`inspect` lists what a .ckpt, .pt, .safetensors, .mindir or .onnx file holds.
`convert` rewrites weights among .ckpt, .pt and .safetensors.
`run` runs a PyTorch program unchanged: `import torch` gives Trivet, in child processes too.
Arguments, streams, tracebacks and the exit status are as under `python`.

options of `run`:
  --device D  make every accelerator that the program names, as in .cuda(), mean device D
  --mode M    eager, the default, or graph: record the whole program, as `compile` does a part
  --simulate CHIP
              simulate the device "npu": {", ".join(CHIPS)}
  --strict    make it an error if an op on an accelerator would have to run on the host

  -h, --help  show this help, or that of a command
  --version   show the version"""


def fail(message: str) -> NoReturn:
    print(f"{USAGE}\ntrivet: error: {message}", file=sys.stderr)
    sys.exit(2)


def answer_option(option: str) -> NoReturn:
    if option in ("-h", "--help"):
        print(HELP)
    elif option == "--version":
        print(f"trivet {trivet._C.version} (PyTorch {finder.TORCH_VERSION} API)")
    else:
        fail(f"unknown option {option}")
    sys.exit(0)


def check_device(name: str) -> None:
    try:
        device = trivet.device(name)
    except RuntimeError as error:
        fail(f"unknown device {name!r}: {error}")
    if device.type == "npu":
        return  # the program itself starts the driver or the simulator, which say what is missing
    try:
        trivet.zeros(1, device=device)
    except (RuntimeError, AssertionError):
        fail(f"device {name!r} is not available; --device cpu runs the program on the CPU")


def names_program(word: str) -> bool:
    return word == "-" or word.startswith(("-m", "-c")) or not word.startswith("-")


def check_mode(name: str) -> None:
    if name not in ("eager", "graph"):
        fail(f"unknown mode {name!r}; the modes are eager and graph")


def check_chip(name: str) -> None:
    if name not in CHIPS:
        fail(f"unknown chip {name!r}; the chips are {', '.join(CHIPS)}")


# Each option's check, the variable that carries it to the program, and a value for the message.
OPTIONS = {
    "--device": (check_device, finder.DEVICE_VARIABLE, "cpu"),
    "--mode": (check_mode, finder.MODE_VARIABLE, "graph"),
    "--simulate": (check_chip, SIMULATE_VARIABLE, "Ascend910B4"),
}


def parse_run(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options as variables, and the program with its arguments, which are not looked into."""
    variables = {}
    while words and words[0] != "--" and not names_program(words[0]):
        word, *words = words
        option, has_value, value = word.partition("=")
        if word == "--strict":
            variables["TRIVET_STRICT"] = "1"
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
    return variables, words


def run(variables: dict[str, str], program: list[str]) -> NoReturn:
    environment = os.environ | variables
    path = [os.path.dirname(startup.__file__), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    os.execve(sys.executable, [sys.executable, *program], environment)


def parse_file_command(command: str, words: list[str]) -> dict[str, Any]:
    import argparse

    parser = argparse.ArgumentParser(f"trivet {command}", allow_abbrev=False)
    add = parser.add_argument
    if command == "inspect":
        parser.description = "Lists the tensors of a file, and a model's inputs, outputs and ops."
        add("path", metavar="FILE", help="a .ckpt, .pt, .safetensors, .mindir or .onnx file")
        add("--graph", action="store_true", help="also list a model's ops one by one")
    else:
        parser.description = "Rewrites weights in another format, under the same names."
        add("source", metavar="IN", help="a .ckpt, .pt or .safetensors file")
        add("target", metavar="OUT", help="the file to write; its suffix gives the format")
        add("--key", help="take only this part, such as model, and drop it from the names")
    return vars(parser.parse_args(words))


def run_file_command(command: str, arguments: dict[str, Any]) -> NoReturn:
    from ._convert import convert
    from ._inspect import inspect

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `trivet inspect FILE | head`
    try:
        if command == "inspect":
            inspect(**arguments)
        else:
            convert(**arguments)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:  # a bad file can fail any op, with any class of error
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"trivet: error: {error.filename}: {error.strerror}")
        sys.exit(f"trivet: error: {str(error) or type(error).__name__}")
    sys.exit(0)


def main() -> NoReturn:
    if len(sys.argv) < 2:
        fail("name a command")
    command, *words = sys.argv[1:]
    if command == "run":
        run(*parse_run(words))
    if command in ("inspect", "convert"):
        run_file_command(command, parse_file_command(command, words))
    if command.startswith("-"):
        answer_option(command)
    fail(f"unknown command {command!r}; to run a script, write `trivet run {command}`")
