"""A device without hardware, whose limits a test sets. Its memory faults if the host touches it.

    with limits(concat={"inputs": 63}, every={"rank": 8}):
        trivet.cat(pieces)

Each keyword names a row of `DeviceLimits`, and `compute` is `every` but for `copy`. `opcodes` maps
a compute type to its opcodes. `refusals={"hidden": True}` keeps the table from the legalizer, which
then learns only by being refused; with "vague" the refusals do not even name the limit.
`faults={"kind": "sort"}` makes every wait fail once such a call has run.
`wrong={"Tanh": "Sin", "matmul": 1.01}` plants mistakes: another opcode, or a factor on a result.
"""

import ctypes
import functools
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import trivet

DEVICE = "xpu"
KINDS = """
    map reduce arg_reduce scan gather scatter sort matmul concat convolution pool norm
    norm_gradient softmax softmax_gradient attention attention_gradient
""".split()  # noqa: SIM905
ROWS = {kind: [number] for number, kind in enumerate(KINDS)}
ROWS |= {"compute": [*range(len(KINDS))], "every": [*range(len(KINDS)), "copy"]}

FEWEST_FLOAT_OPCODES = "Add,Mul,Div,Fmod,Pow,Equal,Less,Select,Sqrt,Exp,Log,Sin"
FEWEST_INTEGER_OPCODES = "Add,Mul,FloorDiv,Pow,Equal,Less,Select,BitAnd"
# Each sets off different rewrites, all at once.
PROFILES = {
    "small": {
        "every": {"inputs": 3, "outputs": 1, "rank": 2, "takes_empty": False},
        "compute": {"extent": 2000, "reducers": "sum"},
    },
    "plain": {
        "every": {"strides": "contiguous"},
        "compute": {"dtypes": "float32,int64", "size": 2, "stride": 1, "padding": 0},
        "copy": {"dtypes": "bool,uint8,int8,int16,int32,int64,float16,float32"},
        "opcodes": {
            "float32": FEWEST_FLOAT_OPCODES,
            "float64": "none",
            "int64": FEWEST_INTEGER_OPCODES,
        },
    },
    "secretive": {
        "every": {"inputs": 3, "rank": 3, "strides": "forward", "takes_empty": False},
        "compute": {"dtypes": "float32,float64,int64", "dilation": 1},
        "refusals": {"hidden": True, "vague": True},
    },
}


def library_path():
    """It is built beside the library that this process has loaded."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    names = "/libtrivet.so", "/libtrivet-address.so"
    core = next(line.split(maxsplit=5)[-1] for line in maps if line.endswith(names))
    return str(Path(core).with_name("libtrivet_limited.so"))


def as_text(settings):
    return "\n".join(
        f"{row} {field} {value}"
        for name, fields in settings.items()
        for row in ROWS.get(name, [name])
        for field, value in fields.items()
    )


def environment(**settings):
    """The variables that give another process this device."""
    return {"TRIVET_XPU_LIBRARY": library_path(), "LIMITED_DEVICE_SETTINGS": as_text(settings)}


@functools.cache
def library():
    with mock.patch.dict(os.environ, environment()):
        trivet.empty(0, device=DEVICE)
    loaded = ctypes.CDLL(library_path())
    loaded.limited_device_seen.restype = ctypes.c_int64
    return loaded


def configure(**settings):
    library().limited_device_configure(as_text(settings).encode())
    trivet.compiler.reset()  # its plans were made for other limits
    trivet.devices.reset_rewrites()


@contextmanager
def limits(**settings):
    configure(**settings)
    try:
        yield
    finally:
        configure()


def seen(what):
    """The number of "calls", of "refusals" or of one kind that the device has met since its limits
    were set, or the most "inputs", "outputs", "rank" or "extent" of any call that it ran."""
    return library().limited_device_seen(what.encode())
