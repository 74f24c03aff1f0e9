"""`trivet inspect`: what a file of weights or a model holds."""

import argparse
import os
import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from tqdm import tqdm

from .. import _C
from .._tensor import Tensor
from ..serialization._contents import flatten, identify, read_contents
from ._usage import errors_in_one_line

_WIDEST_PADDING = 80


def _printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return text if text.isprintable() else repr(text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _bytes(count: int) -> str:
    return _counted(count, "byte") if count < 1000 else tqdm.format_sizeof(count, "B")


def _print_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    table = [[_printable(cell) for cell in row] for row in rows]
    if not table:
        return
    columns = zip_longest(*(row[:-1] for row in table), fillvalue="")
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in columns]
    print(f"\n{title}:")
    for row in table:
        print("", *map(str.ljust, row[:-1], widths), row[-1], sep="  ")


def _type_cells(dtype: Any, sizes: Iterable[int | str | None]) -> tuple[str, str]:
    listed = ", ".join("?" if size is None else str(size) for size in sizes)
    return str(dtype).rpartition(".")[2], f"[{listed}]"


def _value_cells(value: Any) -> tuple[str, str]:
    if isinstance(value, Tensor):
        return _type_cells(value.dtype, value.shape)
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 60
    return type(value).__name__, brief.repr(value)


def _print_totals(values: Sequence[Any]) -> None:
    tensors = [value for value in values if isinstance(value, Tensor)]
    elements = _counted(sum(tensor.numel() for tensor in tensors), "element")
    size = _bytes(sum(tensor.numel() * tensor.element_size() for tensor in tensors))
    others = len(values) - len(tensors)
    rest = f"; {_counted(others, 'other value')}" if others else ""
    print(f"\n{_counted(len(tensors), 'tensor')}, {elements}, {size}{rest}")


def _print_weights(path: str, heading: str) -> None:
    contents = read_contents(path, device="meta")
    values = list(flatten(contents.root))
    print(heading)
    _print_table("metadata", contents.metadata.items())
    _print_table("values", ((name, *_value_cells(value)) for name, value in values))
    _print_totals([value for _, value in values])
    if contents.checksum_is_right is False:
        raise RuntimeError(f"{path} is damaged: its checksum is wrong")


def _print_model(path: str, heading: str, lists_nodes: bool) -> None:
    model = _C.load_model(path)
    weights = [(name, tensor, kind) for name, tensor, kind in model.weights if kind != "constant"]
    notes = [item for item in model.metadata.items() if not item[0].startswith("trivet.")]
    print(heading)
    _print_table("metadata", notes)
    for title, values in (("inputs", model.inputs), ("outputs", model.outputs)):
        _print_table(title, ((name, *_type_cells(dtype, sizes)) for name, dtype, sizes in values))
    _print_table("weights", ((name, *_value_cells(tensor), kind) for name, tensor, kind in weights))
    _print_table("ops", ((op, str(count)) for op, count in Counter(model.op_names).most_common()))
    if lists_nodes:
        _print_table("graph", ([line] for line in str(model).splitlines()))
    _print_totals([tensor for _, tensor, _ in weights])


def inspect(path: str, graph: bool = False) -> None:
    format, description = identify(path)
    if format == "other":
        raise ValueError(f"{path} holds neither weights nor a model: it is {description}")
    kind = "a PyTorch file" if format == "pytorch" else description
    heading = f"{path}: {kind}, {_bytes(os.path.getsize(path))}"
    if format in ("mindir", "onnx"):
        _print_model(path, heading, graph)
    elif graph:
        raise ValueError(f"{path} has no graph: it is {kind}")
    else:
        _print_weights(path, heading)


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser("trivet inspect", allow_abbrev=False)
    parser.description = "Lists the tensors of a file, and a model's inputs, outputs and ops."
    add = parser.add_argument
    add("path", metavar="FILE", help="a .ckpt, .pt, .safetensors, .mindir or .onnx file")
    add("--graph", action="store_true", help="also list a model's ops one by one")
    arguments = parser.parse_args(words)
    with errors_in_one_line():
        inspect(**vars(arguments))
