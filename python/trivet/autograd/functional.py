"""Derivatives of a function as a whole. Each argument and result is a tensor or a tuple of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._tensor import Tensor
from ._engine import as_tuple, grad
from .grad_mode import enable_grad

_Function = Callable[..., Any]


def _shaped_like(model: Any, items: Sequence[Any]) -> Any:
    return items[0] if isinstance(model, Tensor) else tuple(items)


def _finished(model: Any, tensors: Sequence[Tensor], create_graph: bool) -> Any:
    return _shaped_like(model, [x if create_graph else x.detach() for x in tensors])


def _evaluate(func: _Function, inputs: Any, create_graph: bool) -> tuple[list[Tensor], Any]:
    """Calls `func` on stand-ins for the inputs, which need gradients."""
    stand_ins = [
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in as_tuple(inputs)
    ]
    return stand_ins, func(*stand_ins)


def _pull_back(outputs: Any, inputs: Any, seeds: Any, create_graph: bool) -> tuple[Tensor, ...]:
    """Like `grad`, with zeros where there is no dependence."""
    outputs = as_tuple(outputs)
    seeds = as_tuple(seeds) or (None,) * len(outputs)
    taped = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    roots, seeds = [y for y, _ in taped], [seed for _, seed in taped]
    return grad(roots, inputs, seeds, True, create_graph, materialize_grads=True)


def _jacobians(output: Tensor, inputs: list[Tensor], create_graph: bool) -> list[Tensor]:
    rows = [_pull_back(element, inputs, None, create_graph) for element in output.reshape(-1)]
    blocks = [_C.stack(column) for column in zip(*rows, strict=True)]
    blocks = blocks or [x.new_empty(0) for x in inputs]
    return [block.view(output.shape + x.shape) for block, x in zip(blocks, inputs, strict=True)]


@enable_grad()
def jacobian(
    func: _Function, inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """One backward pass for each element of the results, whatever `vectorize` says."""
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    blocks = [_jacobians(y, stand_ins, create_graph) for y in as_tuple(outputs)]
    return _shaped_like(outputs, [_finished(inputs, row, create_graph) for row in blocks])


def hessian(
    func: _Function, inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    def gradient(*args: Tensor) -> Any:
        return vjp(func, _shaped_like(inputs, args), create_graph=True)[1]

    return jacobian(gradient, inputs, create_graph)


@enable_grad()
def vjp(func: _Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The results, and `v` times their Jacobian."""
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    products = _pull_back(outputs, stand_ins, v, create_graph)
    results = _finished(outputs, as_tuple(outputs), create_graph)
    return results, _finished(inputs, products, create_graph)


@enable_grad()
def jvp(func: _Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The results, and their Jacobian times `v`: the derivative of a `vjp` by its own vector."""
    stand_ins, outputs = _evaluate(func, inputs, create_graph)
    seeds = [_C.zeros_like(y, requires_grad=True) for y in as_tuple(outputs)]
    products = _pull_back(_pull_back(outputs, stand_ins, seeds, True), seeds, v, create_graph)
    results = _finished(outputs, as_tuple(outputs), create_graph)
    return results, _finished(outputs, products, create_graph)


@enable_grad()
def vhp(func: _Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The one-element result, and `v` times its Hessian."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    products = _pull_back(_pull_back(output, stand_ins, None, True), stand_ins, v, create_graph)
    return _finished(output, [output], create_graph), _finished(inputs, products, create_graph)


# A Hessian is symmetric.
hvp = vhp
