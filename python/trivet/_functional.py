"""Functions whose arguments need sorting out before they reach an op."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from . import _C, return_types
from ._python_ops import python_op
from ._tensor import Tensor


def broadcast_shapes(*shapes: Any) -> _C.Size:
    blanks = [_C.empty(shape, device="meta") for shape in ((), *shapes)]
    return _C.broadcast_tensors(blanks)[0].shape


def _subscripts(numbers: Sequence[Any]) -> str:
    letters = ascii_uppercase + ascii_lowercase
    if not all(x is ... or x in range(len(letters)) for x in numbers):
        raise ValueError(f"einsum: a subscript is ... or a number below 52, got {numbers}")
    return "".join("..." if x is ... else letters[x] for x in numbers)


@python_op
def einsum(*args: Any) -> Tensor:
    """An equation and the operands, or each operand with a list of subscripts, and the output's."""
    if len(args) < 2:
        raise ValueError("einsum: expected an equation and at least one operand")
    if not isinstance(args[0], Tensor):
        return _C.einsum(*args)
    equation = ",".join(map(_subscripts, args[1::2]))
    output = f"->{_subscripts(args[-1])}" if len(args) % 2 else ""
    return _C.einsum(equation + output, args[:-1:2])


@python_op
def histogramdd(
    input: Tensor,
    bins: Any,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    """`bins` has a count or a vector of edges for each coordinate, or is one count for all."""
    columns = input.detach().unbind(-1)
    bins = [bins] * len(columns) if isinstance(bins, int) else bins
    if len(bins) != len(columns) or (range is not None and len(range) != 2 * len(columns)):
        raise RuntimeError(
            f"histogramdd: each of {len(columns)} coordinates needs its bins, "
            f"and two numbers of a range, got {len(bins)} bins and the range {range}"
        )
    edges = tuple(
        own.clone()
        if isinstance(own, Tensor)
        else _C.internal.histogram_edges(columns[i], own, range and range[2 * i : 2 * i + 2])
        for i, own in enumerate(bins)
    )
    counts = _C.internal.histogram_of_points(input, edges, weight, density)
    return return_types.histogramdd((counts, edges))


@python_op
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, (tuple, list)):
        dims_a, dims_b = dims
        return _C.internal.tensordot(a, b, dims_a, dims_b)
    return _C.internal.tensordot(a, b, dims)


def typename(obj: Any, /) -> str:
    if isinstance(obj, Tensor):
        return str(obj.type())
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)
