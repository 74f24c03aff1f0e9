"""Writes the ops' type stubs, which python/trivet/_C.pyi completes."""

import keyword
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

from opgen.declarations import TYPES, Declaration, Parameter

PREAMBLE = """\
# Generated from the declarations in src/ops.
# Overloads are tried in order, so they may overlap.
# mypy: ignore-errors
import builtins
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

from ._C import Generator, device, dtype as DType, memory_format as MemoryFormat
from ._tensor import Tensor

Number = builtins.complex
DeviceLike = device | str | builtins.int
"""
OPTIONS = (
    "dtype: DType | None = ...",
    "layout: Any = ...",
    "device: DeviceLike | None = ...",
    "requires_grad: builtins.bool = ...",
    "pin_memory: builtins.bool = ...",
    "memory_format: MemoryFormat | None = ...",
)
RESULTS = {
    "()": "None",
    "Scalar": "Any",
    "Device": "device",
    "int[]": "tuple[builtins.int, ...]",
    "Tensor[]": "tuple[Tensor, ...]",
}


def item_type(parameter: Parameter) -> str:
    return parameter.type.python.removeprefix("Sequence[").removesuffix("]")


def annotated(parameter: Parameter) -> str:
    choices = [parameter.type.python]
    choices += [item_type(parameter)] * bool(parameter.repeat) + ["None"] * parameter.optional
    name = parameter.name + "_" * keyword.iskeyword(parameter.name)
    return f"{name}: {' | '.join(choices)}{' = ...' * (parameter.default is not None)}"


def result_type(op: Declaration) -> str:
    if op.result_names:
        return f"_{op.name}_result"
    if op.tuple_items:
        return f"tuple[{', '.join(['Tensor'] * len(op.tuple_items))}]"
    return RESULTS.get(op.result) or TYPES[op.result].python


def parameter_lists(op: Declaration, has_self: bool) -> Iterator[list[str]]:
    """One list, and a second if the last positional parameter takes separate items."""
    parameters = [p for p in op.parameters if p.type is not TYPES["TensorOptions"]]
    options = list(OPTIONS) * (len(parameters) < len(op.parameters))
    if has_self:
        parameters.remove(next((p for p in parameters if p.name == "input"), parameters[0]))
    elif op.result == "Tensor" or op.tuple_items:
        options.append("out: Any = ...")
    positional = [p for p in parameters if not p.keyword_only]
    head = ["self"] * has_self + [annotated(p) for p in positional]
    tail = [annotated(p) for p in parameters if p.keyword_only] + options
    yield [*head, *["*"] * bool(tail), *tail]
    spreading = [TYPES["Tensor[]"], *[TYPES["int[]"]] * (len(positional) == 1)]
    if positional and (last := positional[-1]).type in spreading:
        yield [*head[:-1], f"*{last.name}: {item_type(last)}", *tail]


def definitions(ops: list[Declaration], place: str, decorator: str = "") -> dict[str, str]:
    """The text for each name in a place."""
    signatures = defaultdict(list)
    for op in ops:
        if place in op.places:
            for parameters in parameter_lists(op, has_self=place in ("method", "property")):
                for name in (op.name, *op.aliases):
                    signatures[name].append(f"({', '.join(parameters)}) -> {result_type(op)}")
    overload = {name: "@overload\n" * (len(texts) > 1) for name, texts in signatures.items()}
    return {
        name: "".join(f"{overload[name]}{decorator}def {name}{text}: ...\n" for text in texts)
        for name, texts in signatures.items()
    }


def class_with(head: str, members: list[str]) -> str:
    return f"class {head}:\n" + indent("".join(members) or "...\n", "    ")


def stub(declarations: list[Declaration]) -> str:
    ops = [form for op in declarations for form in op.forms()]
    named = {result_type(op): op.result_names for op in ops if op.result_names}
    functions = definitions(ops, "function")
    members = definitions(ops, "method") | definitions(ops, "property", "@property\n")
    parts = [PREAMBLE, f"__all__ = {list(functions)}\n"]
    for name, fields in named.items():
        parts.append(class_with(f"{name}(NamedTuple)", [f"{field}: Tensor\n" for field in fields]))
    parts.append(class_with("TensorOps", list(members.values())))
    for place in ("functional", "internal"):
        static = definitions(ops, place, "@staticmethod\n")
        parts.append(class_with(f"{place.title()}Ops", list(static.values())))
    return "\n".join([*parts, *functions.values()])
