"""Derivatives of a function as a whole. Each argument and result is a tensor or a tuple of them.

Where a result does not depend on an argument, the derivative is zero, or with `strict` an error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _C
from .._tensor import Tensor
from ._engine import as_tuple, grad
from .grad_mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Function = Callable[..., Any]
_STRATEGIES = ("reverse-mode", "forward-mode")


def _shaped_like(model: Any, items: Sequence[Any]) -> Any:
    return items[0] if isinstance(model, Tensor) else tuple(items)


def _finished(model: Any, tensors: Sequence[Tensor], create_graph: bool) -> Any:
    return _shaped_like(model, [x if create_graph else x.detach() for x in tensors])


def _tensors(value: Any, what: str) -> tuple[Tensor, ...]:
    items = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(item, Tensor) for item in items):
        kinds = [type(item).__name__ for item in items]
        raise TypeError(f"{what} must be a tensor or a tuple of tensors, got {kinds}")
    return items


def _evaluate(func: _Function, inputs: Any, create_graph: bool) -> tuple[list[Tensor], Any]:
    """Calls `func` on stand-ins for the inputs, which need gradients."""
    stand_ins = [
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _tensors(inputs, "inputs")
    ]
    outputs = func(*stand_ins)
    _tensors(outputs, "the function's result")
    return stand_ins, outputs


def _vectors(v: Any, models: Sequence[Tensor]) -> Sequence[Tensor]:
    sizes = [list(x.shape) for x in models]
    if v is None:
        if len(models) != 1 or models[0].numel() != 1:
            raise RuntimeError(f"v may be left out only for one element, got sizes {sizes}")
        return [_C.ones_like(models[0])]
    if (own := [list(x.shape) for x in _tensors(v, "v")]) != sizes:
        raise RuntimeError(f"v must have the sizes {sizes}, got {own}")
    return as_tuple(v)


def _pull_back(
    outputs: Any, inputs: Any, seeds: Any, create_graph: bool, strict: bool = False
) -> tuple[Tensor, ...]:
    """Like `grad`, but any of the tensors may be off the tape, and the tape is kept."""
    taped = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    wanted = [x for x in inputs if x.requires_grad]
    found: Any = [None] * len(wanted)
    if taped and wanted:
        roots, gradients = zip(*taped, strict=True)
        found = grad(roots, wanted, gradients, True, create_graph, allow_unused=True)
    by_input = dict(zip(map(id, wanted), found, strict=True))
    results = [by_input.get(id(x)) for x in inputs]
    if strict and (len(taped) < len(outputs) or any(result is None for result in results)):
        raise RuntimeError("a result is independent of an input, which strict=True does not allow")
    pairs = zip(results, inputs, strict=True)
    return tuple(_C.zeros_like(x) if result is None else result for result, x in pairs)


def _unit_vectors(model: Tensor) -> Iterator[Tensor]:
    positions = _C.arange(model.numel(), device=model.device).view(model.shape)
    return ((positions == i).to(model.dtype) for i in range(model.numel()))


def _block(lines: Sequence[Tensor], dim: int, output: Tensor, input: Tensor) -> Tensor:
    """The Jacobian of one result by one argument, from its rows (dim 0) or its columns (-1)."""
    stacked = _C.stack(lines, dim) if lines else input.new_empty(0)
    return stacked.reshape(output.shape + input.shape)


def _jacobians(y: Tensor, inputs: list[Tensor], create_graph: bool, strict: bool) -> list[Tensor]:
    rows = [_pull_back([y], inputs, [unit], create_graph, strict) for unit in _unit_vectors(y)]
    return [_block([row[i] for row in rows], 0, y, x) for i, x in enumerate(inputs)]


def _gradient_of(func: _Function, strict: bool) -> _Function:
    def gradient(*args: Tensor) -> tuple[Tensor, ...]:
        return _gradient(func(*args), args, strict)

    return gradient


def _gradient(output: Any, inputs: Sequence[Tensor], strict: bool) -> tuple[Tensor, ...]:
    if not isinstance(output, Tensor) or output.numel() != 1:
        raise RuntimeError("a Hessian needs a function that returns one tensor with one element")
    return _pull_back([output], inputs, [_C.ones_like(output)], True, strict)


@enable_grad()
def jacobian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """One backward pass for each element of the results, whatever the last two options say."""
    if strategy not in _STRATEGIES:
        raise AssertionError(f"the strategy must be one of {_STRATEGIES}, got {strategy!r}")
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    blocks = [_jacobians(y, stand_ins, create_graph, strict) for y in as_tuple(outputs)]
    return _shaped_like(outputs, [_finished(inputs, row, create_graph) for row in blocks])


def hessian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    gradient = _gradient_of(func, strict)
    rows = jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
    return _shaped_like(inputs, rows)


@enable_grad()
def vjp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The results, and `v` times their Jacobian."""
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    results = as_tuple(outputs)
    products = _pull_back(results, stand_ins, _vectors(v, results), create_graph, strict)
    return _finished(outputs, results, create_graph), _finished(inputs, products, create_graph)


@enable_grad()
def jvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The results, and their Jacobian times `v`: the derivative of a `vjp` by its own vector."""
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    results = as_tuple(outputs)
    seeds = [_C.zeros_like(y, requires_grad=y.requires_grad) for y in results]
    pulled = _pull_back(results, stand_ins, seeds, True, strict)
    products = _pull_back(pulled, seeds, _vectors(v, stand_ins), create_graph, strict)
    return _finished(outputs, results, create_graph), _finished(outputs, products, create_graph)


@enable_grad()
def vhp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The one-element result, and `v` times its Hessian."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    gradient = _gradient(output, stand_ins, strict)
    products = _pull_back(gradient, stand_ins, _vectors(v, stand_ins), create_graph, strict)
    return _finished(output, [output], create_graph), _finished(inputs, products, create_graph)


# A Hessian is symmetric.
hvp = vhp
