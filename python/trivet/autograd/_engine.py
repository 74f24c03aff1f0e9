"""The two ways to run a backward pass."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any

from .. import _C
from .._tensor import Tensor


class _OutermostPass(threading.local):
    callbacks: list[Callable[[], None]] | None = None  # None outside `backward`


_outermost = _OutermostPass()


def call_after_backward(callback: Callable[[], None]) -> None:
    """For a hook. The call comes when the outermost pass has ended, unless that has failed."""
    if _outermost.callbacks is None:
        raise RuntimeError("a callback can be queued only during backward()")
    _outermost.callbacks.append(callback)


def as_tuple(tensors: Any) -> tuple[Any, ...]:
    if tensors is None:
        return ()
    if isinstance(tensors, Tensor):
        return (tensors,)
    return tuple(tensors.values() if isinstance(tensors, Mapping) else tensors)


def _arranged_as(inputs: Any, gradients: list[Any]) -> Any:
    if isinstance(inputs, Mapping):
        return dict(zip(inputs, gradients, strict=True))
    return tuple(gradients)


def _modes(retain_graph: bool | None, create_graph: bool) -> tuple[bool, bool]:
    return bool(create_graph if retain_graph is None else retain_graph), bool(create_graph)


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    """Adds gradients to the `.grad` of the leaves that `tensors` depend on, or only of `inputs`."""
    wanted = as_tuple(inputs)
    if inputs is not None and not wanted:
        raise RuntimeError("backward: inputs must not be empty")
    if grad_tensors is not None and grad_variables is not None:
        raise RuntimeError("backward: grad_variables is the old name of grad_tensors; give one")
    roots, gradients = as_tuple(tensors), as_tuple(grad_tensors) or as_tuple(grad_variables)
    outer = _outermost.callbacks
    callbacks: list[Callable[[], None]] = []
    _outermost.callbacks = callbacks if outer is None else outer
    try:
        _C.run_backward(roots, gradients, wanted, *_modes(retain_graph, create_graph))
    finally:
        _outermost.callbacks = outer
    for callback in callbacks:
        callback()


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """Returns the gradients of `inputs`, in a dict if they are in one, and leaves `.grad` alone.

    With `is_grads_batched`, there is one pass for each row of `grad_outputs`.
    """
    if is_grads_batched:
        options = True, create_graph, only_inputs, allow_unused, False, materialize_grads
        rows, listed = zip(*as_tuple(grad_outputs), strict=True), as_tuple(inputs)
        columns = zip(*(grad(outputs, listed, row, *options) for row in rows), strict=True)
        return _arranged_as(inputs, [None if x[0] is None else _C.stack(x) for x in columns])
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or None")
    if not (wanted := as_tuple(inputs)):
        raise RuntimeError("grad: inputs must not be empty")
    roots, gradients = as_tuple(outputs), as_tuple(grad_outputs)
    found = list(_C.run_grad(roots, gradients, wanted, *_modes(retain_graph, create_graph)))
    for i in [i for i, gradient in enumerate(found) if gradient is None]:
        if materialize_grads:
            found[i] = _C.zeros_like(wanted[i], requires_grad=bool(create_graph))
        elif not allow_unused:
            raise RuntimeError(
                f"grad: the tensor at index {i} appears to not have been used in the graph; "
                "set allow_unused=True if that is intended"
            )
    return _arranged_as(inputs, found)
