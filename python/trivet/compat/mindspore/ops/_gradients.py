"""Differentiation as a transform of functions. Ops are taped only while one of these runs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import trivet
from trivet import _C

from ..common.parameter import Parameter
from ..common.tensor import Tensor, map_tensors, tensors_in

Function = Callable[..., Any]

# Parameter hides the tape's own flag behind its `requires_grad`.
_is_taped = vars(_C.TensorBase)["requires_grad"].__get__
_start_taping = _C.TensorBase.requires_grad_


class _Nesting(threading.local):
    depth = 0


_nesting = _Nesting()


def _is_inexact(x: trivet.Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


@contextmanager
def _taping(weights: Sequence[Any]) -> Iterator[None]:
    trainable = [w for w in weights if isinstance(w, Parameter) and w.requires_grad]
    started = [w for w in trainable if not _is_taped(w) and _is_inexact(w)]
    was_enabled = _C.exchange_grad_mode(True)
    _nesting.depth += 1
    try:
        for weight in started:
            _start_taping(weight)
        yield
    finally:
        _nesting.depth -= 1
        _C.exchange_grad_mode(was_enabled)
        for weight in started:
            weight.detach_()


def _as_variable(x: trivet.Tensor) -> trivet.Tensor:
    """A tensor of its own, whose gradient counts only its uses inside the function."""
    if _nesting.depth > 1 and _is_taped(x):
        return _C.internal.alias(x)
    return x.detach().requires_grad_(_is_inexact(x))


def _pull_back(
    roots: list[Any], seeds: list[Any], wanted: list[Any], keeps_tape: bool
) -> list[Any]:
    """The gradient of each of `wanted`, in its class, and zeros where the tape leads nowhere."""
    if len(seeds) != len(roots):
        raise ValueError(f"the function has {len(roots)} outputs, got {len(seeds)} gradients")
    pairs = [(root, seed) for root, seed in zip(roots, seeds, strict=True) if _is_taped(root)]
    taped = tuple(filter(_is_taped, wanted))
    found: dict[int, Any] = {}
    if pairs and taped:
        starts, gradients = zip(*pairs, strict=True)
        results = _C.run_grad(starts, gradients, taped, keeps_tape, keeps_tape)
        found = dict(zip(map(id, taped), results, strict=True))

    def gradient_of(x: Any) -> Any:
        if (gradient := found.get(id(x))) is None:
            return _C.zeros_like(x)
        return gradient.as_subclass(Tensor) if isinstance(x, Tensor) else gradient

    return list(map(gradient_of, wanted))


def _differentiate(
    function: Function,
    args: Sequence[Any],
    positions: Sequence[int],
    weights: Any = None,
    has_aux: bool = False,
    sens: Any = None,
) -> tuple[Any, tuple[Any, ...], Any]:
    """The outputs, the gradients of the arguments at `positions`, and those of the weights."""
    is_nested = _nesting.depth > 0 and _C.is_grad_enabled()
    args = list(args)
    with _taping(tensors_in(weights)):
        for position in set(positions):
            if position >= len(args):
                raise ValueError(
                    f"grad_position is {position}, but there are {len(args)} arguments"
                )
            args[position] = map_tensors(_as_variable, args[position])
        outputs = function(*args)
        if has_aux:
            if not isinstance(outputs, (tuple, list)) or len(outputs) < 2:
                raise ValueError("with has_aux, the function must return more than one output")
            outputs = (outputs[0], *stop_gradient(outputs[1:]))
        roots = tensors_in(outputs[0] if has_aux else outputs)
        seeds = list(map(_C.ones_like, roots)) if sens is None else tensors_in(sens)
        variables = tuple(args[i] if tensors_in(args[i]) else () for i in positions), weights
        gradients = iter(_pull_back(roots, seeds, tensors_in(variables), is_nested))
    of_inputs, of_weights = map_tensors(lambda _: next(gradients), variables)
    return outputs if is_nested else stop_gradient(outputs), of_inputs, of_weights


def _checked_positions(grad_position: Any) -> tuple[int, ...]:
    if grad_position is None:
        return ()
    positions = grad_position if isinstance(grad_position, tuple) else (grad_position,)
    if not all(isinstance(position, int) for position in positions):
        raise TypeError(f"grad_position must be None, an int or a tuple of ints, got {positions}")
    if not positions or min(positions) < 0:
        raise ValueError(f"grad_position must name arguments, from 0 on, got {grad_position}")
    return positions


def _checked_weights(weights: Any) -> Any:
    if weights is None or isinstance(weights, trivet.Tensor):
        return weights
    weights = tuple(weights)
    for weight in weights:
        if not isinstance(weight, trivet.Tensor):
            raise TypeError(f"weights must be Parameters, got {type(weight).__name__}")
    return weights


def _with_names(weights: Any, gradients: Any) -> Any:
    if isinstance(weights, tuple):
        return tuple(map(_with_names, weights, gradients))
    return None if weights is None else (weights.name, gradients)


def _without_sens(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
    return (args, kwargs.pop("sens")) if "sens" in kwargs else (args[:-1], args[-1])


def value_and_grad(
    fn: Function,
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Function:
    """Makes a function that returns `fn`'s outputs, and the gradients of their sum.

    With `has_aux`, only the first output counts. If both arguments and weights are chosen, their
    gradients come as a pair. With `sens_param`, a last argument is the outputs' gradient.
    """
    positions, weights = _checked_positions(grad_position), _checked_weights(weights)
    if not positions and weights is None:
        raise ValueError("grad_position and weights cannot both be None")

    def differentiated(*args: Any, **kwargs: Any) -> Any:
        args, sens = _without_sens(args, kwargs) if sens_param else (args, None)
        outputs, of_inputs, of_weights = _differentiate(
            lambda *inputs: fn(*inputs, **kwargs), args, positions, weights, has_aux, sens
        )
        if return_ids:
            of_inputs = tuple(zip(positions, of_inputs, strict=True))
            of_weights = _with_names(weights, of_weights)
        if not positions:
            return outputs, of_weights
        of_inputs = of_inputs[0] if len(positions) == 1 else of_inputs
        return outputs, of_inputs if weights is None else (of_inputs, of_weights)

    return differentiated


def grad(
    fn: Function,
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Function:
    """Like `value_and_grad`, but gives the gradients, and after them any auxiliary outputs."""
    both = value_and_grad(fn, grad_position, weights, has_aux, return_ids, sens_param)

    def differentiated(*args: Any, **kwargs: Any) -> Any:
        outputs, gradients = both(*args, **kwargs)
        return (gradients, outputs[1:]) if has_aux else gradients

    return differentiated


def get_grad(gradients: Any, identifier: Any) -> Any:
    """Finds the gradient of a position or a Parameter in what `return_ids=True` returned."""
    key = identifier if isinstance(identifier, int) else identifier.name
    pending = [gradients]
    while pending:
        entry = pending.pop()
        if entry and isinstance(entry[0], tuple):
            pending += entry
        elif entry and entry[0] == key:
            return entry[1]
    raise RuntimeError(f"get_grad: there is no gradient for {key!r}")


def stop_gradient(value: Any) -> Any:
    return map_tensors(_C.detach, value)


class GradOperation:
    """The older form of `grad`. With `sens_param`, a last argument is the outputs' gradient."""

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def __call__(self, fn: Function, weights: Any = None) -> Function:
        weights = _checked_weights(weights or ()) if not isinstance(weights, Tensor) else weights

        def differentiated(*args: Any, **kwargs: Any) -> Any:
            args, sens = _without_sens(args, kwargs) if self.sens_param else (args, None)
            positions = [i for i, arg in enumerate(args) if tensors_in(arg)]
            if not self.get_all:
                positions = [] if self.get_by_list else positions[:1]
            _, of_inputs, of_weights = _differentiate(
                lambda *inputs: fn(*inputs, **kwargs),
                args,
                positions,
                weights if self.get_by_list else None,
                sens=sens,
            )
            if self.get_by_list:
                return (of_inputs, of_weights) if self.get_all else of_weights
            return of_inputs if self.get_all or not of_inputs else of_inputs[0]

        return differentiated


def vjp(fn: Function, *inputs: Any, weights: Any = None, has_aux: bool = False) -> Any:
    """`fn`'s outputs, and a function that multiplies by its Jacobian by running it again."""
    weights = _checked_weights(weights)

    def pull_back(*sens: Any) -> Any:
        _, of_inputs, of_weights = _differentiate(
            fn, inputs, range(len(inputs)), weights, has_aux, sens
        )
        return of_inputs if weights is None else (of_inputs, of_weights)

    outputs = fn(*inputs)
    if not has_aux:
        return outputs, pull_back
    return outputs[0], pull_back, outputs[1] if len(outputs) == 2 else outputs[1:]


def jvp(fn: Function, inputs: Any, v: Any, has_aux: bool = False) -> Any:
    """`fn`'s outputs and their derivative along `v`: the gradient of the linear `vjp`."""
    inputs = inputs if isinstance(inputs, (tuple, list)) else (inputs,)
    outputs, pull_back, *auxiliary = vjp(fn, *inputs, has_aux=has_aux)
    _, (tangents,), _ = _differentiate(
        pull_back, [map_tensors(_C.zeros_like, outputs)], [0], sens=v
    )
    return outputs, tangents, *auxiliary


def jacrev(fn: Function, grad_position: Any = 0, has_aux: bool = False) -> Function:
    """Makes a function that gives the Jacobian, with the output's dims first, a row a pass."""
    positions = _checked_positions(grad_position)

    def jacobians(*args: Any) -> Any:
        outputs = fn(*args)

        def of_output(index: int, output: Any) -> Any:
            def part(*inputs: Any) -> Any:
                return tensors_in(fn(*inputs))[index]

            basis = _C.eye(output.numel(), dtype=output.dtype, device=output.device)
            rows = [
                _differentiate(part, args, positions, sens=row.view(output.shape))[1]
                for row in basis
            ]
            blocks = [
                _C.stack(column).reshape(output.shape + column[0].shape)
                for column in zip(*rows, strict=True)
            ]
            return blocks[0] if len(blocks) == 1 else tuple(blocks)

        main = outputs[0] if has_aux else outputs
        found = tuple(of_output(*each) for each in enumerate(tensors_in(main)))
        result = found[0] if isinstance(main, trivet.Tensor) else found
        return (result, *outputs[1:]) if has_aux else result

    return jacobians


jacfwd = jacrev


def vmap(fn: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Makes a function that calls `fn` on each slice of its arguments, and stacks the results."""

    def one_each(axes: Any, items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        axes = axes if isinstance(axes, (tuple, list)) else [axes] * len(items)
        return zip(items, axes, strict=True)

    def mapped(*args: Any) -> Any:
        slices = {
            i: _C.unbind(arg, axis)
            for i, (arg, axis) in enumerate(one_each(in_axes, args))
            if axis is not None
        }
        if len(counts := set(map(len, slices.values()))) != 1:
            raise ValueError(f"vmap: the mapped axes must have one size, got {sorted(counts)}")
        results = [
            fn(*(slices[i][n] if i in slices else arg for i, arg in enumerate(args)))
            for n in range(counts.pop())
        ]
        is_single = isinstance(results[0], trivet.Tensor)
        columns = [results] if is_single else list(zip(*results, strict=True))
        stacked = [c[0] if a is None else _C.stack(c, a) for c, a in one_each(out_axes, columns)]
        return stacked[0] if is_single else tuple(stacked)

    return mapped
