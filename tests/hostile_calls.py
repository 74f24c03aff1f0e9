"""Calls each op of a source file with bad arguments, and prints the calls that crash or hang.

    python tests/hostile_calls.py src/ops/view.cpp [rounds]

It finds calls that an op accepts among plausible arguments, then spoils them one argument at a
time, so that a bad value gets past the other arguments' checks. Calls are source text, so each line
of the report can be pasted into Python after `from hostile_calls import *`.
"""

import mmap
import os
import random
import resource
import signal
import sys
import warnings
from functools import cache
from keyword import iskeyword
from math import inf, nan  # noqa: F401 (the calls use them)
from pathlib import Path

import trivet as t

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from opgen.declarations import read_declarations

REFUSALS = (
    RuntimeError,
    ValueError,
    TypeError,
    IndexError,
    AssertionError,
    ArithmeticError,
    MemoryError,
)
HANG_SECONDS = 3  # of processor time, so that a busy machine does not matter
MEMORY_LIMIT = 1 << 30  # so that a huge size fails at once, and does not look like a hang
LARGEST_READ = 1 << 20
SEARCH_TRIES = 400


def x(*sizes, dtype=t.float32, value=None):
    """A tensor whose values suit probabilities, or as integers indices. Not a leaf, so writable."""
    inexact = dtype.is_floating_point or dtype.is_complex
    value = (0.5 if inexact else 1) if value is None else value
    return t.full(sizes, value, dtype=dtype, requires_grad=inexact).clone()


def n(*sizes, value=1):
    return x(*sizes, dtype=t.int64, value=value)


def cube(maker, rank, *options):
    """All sizes are 2, so that most relations between sizes hold."""
    return f"{maker}({', '.join(['2'] * rank + list(options))})"


INTS = ["-1", "0", "3", "-3", "7", "2**31", "2**32 + 1", "2**62", "2**63 - 1", "-2**63", "2**64"]
FLOATS = ["0.0", "-1.0", "1e-300", "1e30", "1e300", "inf", "-inf", "nan"]
DTYPES = [
    f"t.{name}" for name in ("bool", "uint8", "int32", "uint64", "float16", "float64", "complex64")
]
WORDS = [
    "mean",
    "sum",
    "none",
    "constant",
    "reflect",
    "replicate",
    "circular",
    "zeros",
    "border",
    "reflection",
    "nearest",
    "linear",
    "bilinear",
    "bicubic",
    "area",
    "same",
    "valid",
    "floor",
    "trunc",
    "amax",
    "prod",
    "tanh",
    "ij",
    "xy",
    "fro",
    "left",
    "ii",
    "ij,jk",
    "...i,i->...",
]


def recurrent(name, gates):
    weights = f"x({2 * gates}, 2)"
    shared = {
        "hx": "[x(1, 2, 2)] * 2" if name == "lstm" else "x(1, 2, 2)",
        "params": f"[{weights}] * 2",
        "has_biases": "False",
        "num_layers": "1",
        "bidirectional": "False",
    }
    cell = {
        "hx": "[x(2, 2)] * 2" if name == "lstm" else "x(2, 2)",
        "w_ih": weights,
        "w_hh": weights,
    }
    return {
        name: shared
        | {
            "input": "x(2, 2, 2)",
            "data": "x(4, 2)",
            "batch_sizes": "n(2, value=2)",
            "dropout": "0.5",
        },
        f"{name}_cell": cell | {"input": "x(2, 2)"},
    }


# Arguments that a search would not find.
COMPLEX = {"input": "x(2, 2, dtype=t.complex64)"}
HINTS = {
    "affine_grid": {"theta": "x(2, 2, 3)", "size": "[2] * 4"},
    "batch_norm": {"running_mean": "x(2).detach()", "running_var": "x(2).detach()"},
    "convolution": {
        "weight": "x(2, 2, 2)",
        "bias": "x(2)",
        "stride": "[1]",
        "padding": "[1]",
        "dilation": "[1]",
        "output_padding": "[0]",
    },
    "cross": {"input": "x(2, 3)", "other": "x(2, 3)"},
    "fold": {"input": "x(2, 4, 4)", "output_size": "[3, 3]", "kernel_size": "[2, 2]"},
    "imag": COMPLEX,
    "index_reduce": {"index": "n(2)", "reduce": "'amax'"},
    "interpolate": {"size": "[3, 3]", "scale_factor": "None", "mode": "'bilinear'"},
    "multi_head_attention_forward": dict.fromkeys(("query", "key", "value"), "x(2, 2, 2)")
    | dict.fromkeys(("bias_k", "bias_v"), "x(1, 1, 2)")
    | {
        "embed_dim_to_check": "2",
        "in_proj_weight": "x(6, 2)",
        "in_proj_bias": "x(6)",
        "out_proj_weight": "x(2, 2)",
        "out_proj_bias": "x(2)",
    },
    "scatter_reduce": {"index": "n(2, 2)", "reduce": "'mean'"},
    "view_as_real": COMPLEX,
    **recurrent("lstm", 4),
    **recurrent("gru", 3),
    **recurrent("rnn_tanh", 1),
    **recurrent("rnn_relu", 1),
}


def plausible(box, rank, rng):
    rank = rng.choice([rank, rank, rank, max(rank - 1, 0), 1, 2])
    tensor = rng.choice([cube("x", rank)] * 5 + [cube("n", rank), cube("x", rank, "dtype=t.bool")])
    return rng.choice(
        {
            "kTensor": [tensor],
            "kTensorOrScalar": [tensor, "1"],
            "kTensorList": [f"[{tensor}] * {count}" for count in (1, 2, 4)],
            "kOptionalTensorList": [f"[{cube('n', rank)}]"],
            "kScalar": ["1", "2", "0.5"],
            "kBool": ["False", "True"],
            "kInt": ["0", "1", "1", "2"],
            "kFloat": ["0.5", "1.0", "2.0"],
            "kIntList": [
                f"[{size}] * {count}"
                for size in (0, 1, 2)
                for count in (1, 2, max(rank - 2, 0), rank)
            ]
            + [str(list(range(rank)))],
            "kFloatList": [f"[2.0] * {max(rank - 2, 1)}"],
            "kString": [repr(word) for word in WORDS],
            "kDType": ["t.float32"],
            "kDevice": ["'cpu'"],
            "kMemoryFormat": ["t.contiguous_format"],
            "kGenerator": ["None"],
        }[box]
    )


def spoiled_tensors(text):
    """Other ranks, sizes, dtypes, values and layouts for the tensor that `text` makes."""
    ranks = [cube("x", rank) for rank in (0, 1, 2, 3, 4, 5, 9)] + ["x(0)", "n(0)", "n()"]
    sizes = [f"{text}[:0]", f"{text}[..., :0]", f"{text}[:, :0]", f"{text}[:1]", f"{text}[..., :1]"]
    sizes += [f"t.cat([{text}] * 3)", f"t.cat([{text}] * 3, -1)", f"t.cat([{text}] * 3, 1)"]
    values = [f"{text} * {factor}" for factor in ("-7", "9", "2**40", "-2**63", "nan", "inf")]
    layouts = [f"{text}.transpose(0, -1)", f"{text}[:1].expand_as({text})", f"{text}.to('meta')"]
    return ranks + sizes + values + layouts + [f"{text}.to({dtype})" for dtype in DTYPES]


def spoiled_lists(text, items):
    edits = [
        form.format(text=text, item=item)
        for item in items
        for form in (
            "[{item}] * len({text})",
            "[{item}, *({text})[1:]]",
            "[*({text})[:-1], {item}]",
        )
    ]
    return ["[]", f"({text})[1:]", f"({text}) * 2", f"({text}) * 70", *edits]


def spoiled(box, text):
    if box in ("kTensor", "kTensorOrScalar"):
        numbers = INTS + FLOATS + ["1j"] if box == "kTensorOrScalar" else []
        return spoiled_tensors(text if "(" in text else "x(2)") + numbers
    if box.endswith("TensorList"):
        return spoiled_lists(text, ["None", *spoiled_tensors(f"({text})[0]")])
    return {
        "kScalar": [*INTS, *FLOATS, "1j", "True", "x(0)"],
        "kBool": ["False", "True"],
        "kInt": INTS,
        "kFloat": FLOATS,
        "kIntList": spoiled_lists(text, INTS),
        "kFloatList": spoiled_lists(text, FLOATS),
        "kString": [repr(word) for word in [*WORDS, "", "->", "...,...->......", "\0{}"]],
        "kDType": DTYPES,
        "kDevice": ["'meta'", "'cuda:200'", "''"],
        "kMemoryFormat": ["t.channels_last", "t.channels_last_3d", "t.preserve_format"],
        "kGenerator": ["t.Generator()"],
    }[box]


def call_text(op, arguments):
    """`arguments` has the text of each parameter that is given."""
    given = dict(arguments)
    if "function" in op.places or "functional" in op.places:
        owner = "t._C" if "function" in op.places else "t._C.nn"
    else:
        owner = f"({given.pop('input' if 'input' in given else op.parameters[0].name)})"
        if "property" in op.places:
            return f"{owner}.{op.name}"
    keywords = [
        f"**{{{name!r}: {text}}}" if iskeyword(name) else f"{name}={text}"
        for name, text in given.items()
    ]
    return f"{owner}.{op.name}({', '.join(keywords)})"


def use(result):
    """Reads every result and runs its gradient."""
    for item in result[:8] if isinstance(result, (tuple, list)) else [result]:
        if isinstance(item, t.Tensor):
            if min((item.numel(), *item.shape, *item.stride())) < 0:
                raise SystemError(f"a result has sizes {item.shape} and strides {item.stride()}")
            if item.numel() <= LARGEST_READ:
                item.clone()
                if item.requires_grad:
                    item.backward(t.ones_like(item), retain_graph=True)


class Probe:
    """Runs one op's calls. `current` is shared with the parent, which reports it after a crash."""

    def __init__(self, op, current, known_crashes):
        self.op = op
        self.current = current
        self.known_crashes = known_crashes
        self.rng = random.Random(op.signature)
        self.parameters = [p for p in op.parameters if p.type.box != "kOptions"]
        self.accepts = cache(self._accepts)

    def _accepts(self, text):
        if text in self.known_crashes:
            return False
        self.current[: len(text) + 1] = text.encode() + b"\n"
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            use(eval(text))
        except REFUSALS:
            return False
        return True

    def find_accepted(self):
        """Leaves out more and more optional arguments, as they are what may be in the way."""
        hints = HINTS.get(self.op.name, {})
        for attempt in range(SEARCH_TRIES):
            rank = self.rng.choice([1, 2, 2, 3, 3, 4, 5])
            given = [
                p
                for p in self.parameters
                if p.default is None or p.name in hints or self.rng.random() > attempt / 60
            ]
            arguments = {
                p.name: hints.get(p.name) or plausible(p.type.box, rank, self.rng) for p in given
            }
            if self.accepts(call_text(self.op, arguments)):
                break
        return arguments

    def spoil(self, arguments):
        changes = []
        for p in self.parameters:
            text = arguments.get(p.name) or plausible(p.type.box, 2, self.rng)
            changes += [{p.name: bad} for bad in ["None", *spoiled(p.type.box, text)]]
        if len(self.parameters) < len(self.op.parameters):
            changes += [{"dtype": dtype} for dtype in DTYPES] + [{"device": "'meta'"}]
        # Spoiling all tensors alike keeps the relations between them.
        tensors = {
            p.name: spoiled_tensors(arguments[p.name])
            for p in self.parameters
            if p.type.box == "kTensor" and p.name in arguments
        }
        changes += [
            dict(zip(tensors, row, strict=True)) for row in zip(*tensors.values(), strict=True)
        ]
        pairs = [self.rng.choice(changes) | self.rng.choice(changes) for _ in changes[::4]]
        for change in changes + pairs:
            call = call_text(self.op, arguments | change)
            if not call.startswith("(None)"):
                self.accepts(call)


def crashes_of(op, rounds, at_most=3):
    """Probes in a child process, again and again until it gets past every crash."""
    current, crashes = mmap.mmap(-1, 1 << 16), {}
    while len(crashes) < at_most:
        if (child := os.fork()) == 0:
            probe = Probe(op, current, crashes)
            for _ in range(rounds):
                probe.spoil(probe.find_accepted())
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == 0:
            break
        call = current[: current.find(b"\n", 0)].decode()
        crashes[call] = signal.Signals(-code).name if code < 0 else "an unexpected exception"
    return crashes


def main(source, rounds="1"):
    warnings.simplefilter("ignore")
    t.set_num_threads(1)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    forms = [form for op in read_declarations(Path(source)) for form in op.forms()]
    for op in (form for form in forms if set(form.places) - {"internal"}):
        for call, cause in crashes_of(op, int(rounds)).items():
            print(f"{call}  # {cause}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
