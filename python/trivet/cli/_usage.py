"""The list of commands, the help, and how a command ends on an error."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import trivet

from ..compat import finder

CHIPS = ("Ascend910A", "Ascend910B4", "Ascend310P3")

# Each command's module, with its arguments and what it does.
COMMANDS = {
    "run": (
        "[--device D] [--mode M] [--simulate CHIP] [--strict] [--profile FILE] [--nproc N]\n"
        "                  [-u] (script.py | -m module | -c code) [args ...]",
        "runs a PyTorch program unchanged: `import torch` gives Trivet, in child processes too",
    ),
    "check": (
        "[options of run] [--steps N] [--json FILE] [--html FILE] script.py [args ...]",
        "runs a program's first steps, and names the lines where its device goes wrong",
    ),
    "inspect": (
        "[--graph] FILE",
        "lists what a .ckpt, .pt, .safetensors, .mindir or .onnx file holds",
    ),
    "convert": ("[--key KEY] IN OUT", "rewrites weights among .ckpt, .pt and .safetensors"),
    "doctor": (
        "[--json] [--simulate CHIP] [--against FILE | --selftest [DEVICE] [--only TEXT]]",
        "describes this machine, compares it with another, or tests a device",
    ),
}

USAGE = "usage: " + "\n       ".join(f"trivet {name} {use}" for name, (use, _) in COMMANDS.items())
_SUMMARIES = "\n".join(f"  {name:<10}  {summary}" for name, (_, summary) in COMMANDS.items())
HELP = f"""{USAGE}
       trivet --help | --version

commands:
{_SUMMARIES}

options of `run`, under which arguments, streams and the exit status are as under `python`:
  --device D  make every accelerator that the program names, as in .cuda(), mean device D
  --mode M    eager, the default, or graph: record the whole program, as `compile` does a part
  --simulate CHIP
              simulate the device "npu": {", ".join(CHIPS)}
  --profile FILE
              write a trace for Perfetto when the program ends, and list its slowest ops
  --nproc N   run N ranks of a data-parallel job, with the variables that torchrun sets
  --strict    make it an error if an op on an accelerator would have to run on the host
  -u          write the output at once, as `python -u` does

options of `check`, which fails if a call diverges from the CPU's result or makes a NaN:
  --steps N   end the program when an optimizer has made N steps; 3 by default
  --json FILE, --html FILE
              also write the report for programs, or as a page with a plot of the errors

  -h, --help  show this help, or that of a command
  --version   show the version"""


def fail(message: str) -> NoReturn:
    """Ends the command for a fault in its command line."""
    print(f"{USAGE}\ntrivet: error: {message}", file=sys.stderr)
    sys.exit(2)


def _end_with_the_reader() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `trivet inspect FILE | head`


def answer_option(option: str) -> NoReturn:
    _end_with_the_reader()
    if option in ("-h", "--help"):
        print(HELP)
    elif option == "--version":
        print(f"trivet {trivet._C.version} (PyTorch {finder.TORCH_VERSION} API)")
    else:
        fail(f"unknown option {option}")
    sys.exit(0)


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    """Turns an exception into a message and the exit status 1."""
    _end_with_the_reader()
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:  # a bad file can fail any op, with any class of error
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"trivet: error: {error.filename}: {error.strerror}")
        sys.exit(f"trivet: error: {str(error) or type(error).__name__}")
