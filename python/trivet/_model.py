"""Traces a Python program into a portable model, and calls a model as that program was called."""

from __future__ import annotations

import copy
import inspect
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _C
from ._nesting import TENSOR, map_leaves, nested, nesting_of, take_tensors
from ._tensor import Tensor
from ._traced_numbers import TracedNumber, is_own_code
from .autograd.grad_mode import no_grad

_NESTING = "trivet.nesting"

# By an input's name or position: its dynamic dims, with or without a name for each.
DynamicDims = Mapping[Any, Mapping[int, str] | Iterable[int]]


class TracerWarning(Warning):
    """The traced model may be wrong for inputs other than the example."""


def _line_of_program() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_back is not None and is_own_code(frame):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _warn(message: str, location: str) -> None:
    file, _, line = (location or _line_of_program()).rpartition(":")
    warnings.warn_explicit(message, TracerWarning, file, int(line))


def _named_weights(owner: Any) -> Iterator[tuple[str, Tensor, bool]]:
    """With the names that they have in checkpoints, and whether each is trained."""
    if hasattr(owner, "parameters_and_names"):  # a Cell
        owner.check_names_and_refresh_name()
        yield from ((p.name, p, p.requires_grad) for p in owner.get_parameters())
    elif hasattr(owner, "named_parameters"):
        yield from ((name, p, True) for name, p in owner.named_parameters())
    if hasattr(owner, "named_buffers"):
        yield from ((name, buffer, False) for name, buffer in owner.named_buffers())


def _is_lazy(owner: Any) -> bool:
    from .nn.parameter import is_lazy

    return any(is_lazy(tensor) for _, tensor, _ in _named_weights(owner))


def parameter_names(target: Any, count: int) -> list[str]:
    function = getattr(target, "construct", None) or getattr(target, "forward", target)
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # an op
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"input_{i}" for i in range(count)]


def _dim_names(name: str, position: int, example: Tensor, dynamic: DynamicDims | None) -> list[str]:
    wanted = dict.fromkeys(getattr(example, "_varying_dims", ()), "")
    given = range(example.ndim) if dynamic is None else dynamic.get(name, dynamic.get(position, ()))
    wanted.update(given if isinstance(given, Mapping) else dict.fromkeys(given, ""))
    names = [""] * example.ndim
    for dim, dim_name in wanted.items():
        if not -example.ndim <= dim < example.ndim:
            raise ValueError(f"the input '{name}' has {example.ndim} dims, and so no dim {dim}")
        names[dim] = dim_name or f"{name}_{dim % example.ndim}"
    return names


def _as_result(path: str, value: Any) -> Any:
    if type(value) is TracedNumber:
        return _C.tensor(value)
    if not isinstance(value, (Tensor, bool, int, float, str, type(None))):
        raise TypeError(
            "a traced program must return tensors, or tuples, lists and dicts of them, but "
            f"its {path} is a {type(value).__name__}"
        )
    return value


def _completed(given: Sequence[str], usual: list[str], what: str) -> list[str]:
    if len(given) > len(usual):
        raise RuntimeError(f"the model has {len(usual)} {what}, but {len(given)} names were given")
    return [*given, *usual[len(given) :]]


def trace(
    target: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
    dynamic_dims: DynamicDims | None = None,
) -> _C.Model:
    """Calls a Module, a Cell or a function once. The tensors among the arguments become inputs.

    With `dynamic_dims=None`, every dim that the program lets vary is dynamic.
    """
    kwargs = kwargs or {}
    owner = getattr(target, "__self__", target)
    examples: list[tuple[str, Tensor, Tensor]] = []

    # A copy tells apart a tensor that is given twice, and spares the example the program's writes.
    def stand_in(path: str, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        examples.append((path, value, value.detach().clone()))
        return examples[-1][2]

    arguments = [*zip(parameter_names(target, len(args)), args, strict=True), *kwargs.items()]
    values = [map_leaves(stand_in, value, name) for name, value in arguments]
    nesting: dict[str, Any] = {
        "arguments": [[name, nesting_of(value, [])] for name, value in arguments]
    }

    def program() -> list[Tensor]:
        result = target(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
        outputs: list[Tensor] = []
        nesting["result"] = nesting_of(map_leaves(_as_result, result, "output"), outputs)
        if not outputs:
            raise RuntimeError(f"a traced program must return a tensor, got {result!r}")
        return outputs

    names = _completed(input_names, [path for path, _, _ in examples], "inputs")
    inputs = [
        (name, duplicate, _dim_names(name, i, example, dynamic_dims))
        for i, (name, (_, example, duplicate)) in enumerate(zip(names, examples, strict=True))
    ]
    with no_grad():
        if _is_lazy(owner):
            target(*args, **kwargs)
        weights = list(_named_weights(owner))
        model, doubts = _C.trace_program(
            program, inputs, weights, _line_of_program, dynamic_dims is None
        )
    for message, location in dict.fromkeys(doubts):
        _warn(message, location)
    count = len(model.outputs)
    usual = ["output"] if count == 1 else [f"output_{i}" for i in range(count)]
    model = model.with_output_names(_completed(output_names, usual, "outputs"))
    return model.with_metadata({_NESTING: json.dumps(nesting)})


def _nesting_in(model: _C.Model) -> tuple[dict[str, Any], Any]:
    """Of the arguments, by name, and of the result."""
    arguments = {name: TENSOR for name, _, _ in model.inputs}
    result = TENSOR if len(model.outputs) == 1 else {"tuple": [TENSOR] * len(model.outputs)}
    try:
        stored = json.loads(model.metadata[_NESTING])
        # Another tool may have changed the inputs or the outputs, and kept the metadata.
        for nesting, count in [
            ({"dict": stored["arguments"]}, len(model.inputs)),
            (stored["result"], len(model.outputs)),
        ]:
            left = iter(range(count + 1))
            nested(nesting, left)
            if next(left) != count:
                return arguments, result
        return dict(stored["arguments"]), stored["result"]
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, StopIteration):
        return arguments, result


class Program:
    """Runs a model in graph mode, with whatever `weights` then holds.

    A model from a file may rely on the sizes that it declares, so its inputs are checked. One that
    was just traced does not, and needs no `checks_inputs`.
    """

    def __init__(self, model: _C.Model, checks_inputs: bool = True) -> None:
        self.model = model
        self.weights = {name: tensor for name, tensor, kind in model.weights if kind != "constant"}
        self._stored = [(name, tensor) for name, tensor, _ in model.weights]
        self._input_count = len(model.inputs)
        self._arguments, self._result = _nesting_in(model)
        self._runner = _C.Runner(model)
        self._checks_inputs = checks_inputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self._inputs(args, kwargs)
        outputs = self._runner.run(inputs, self._all_weights(), self._checks_inputs)
        return nested(self._result, iter(outputs))

    def current_model(self) -> _C.Model:
        return self.model.with_weights(self._all_weights())

    def _all_weights(self) -> tuple[Tensor, ...]:
        return tuple(self.weights.get(name, tensor) for name, tensor in self._stored)

    def _inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Tensor, ...]:
        is_flat = not kwargs and all(isinstance(value, Tensor) for value in args)
        if is_flat and len(args) == self._input_count:
            return args
        names = list(self._arguments)
        if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
            got = ", ".join([f"{len(args)} by position", *kwargs])
            raise TypeError(f"the model takes the arguments ({', '.join(names)}), got {got}")
        given = dict(zip(names, args, strict=False)) | kwargs
        inputs: list[Tensor] = []
        for name, nesting in self._arguments.items():
            if name in given:
                inputs.extend(take_tensors(nesting, given[name], name))
            elif nesting == TENSOR or "value" not in nesting:
                raise TypeError(f"the model's argument '{name}' is missing")
        return tuple(inputs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        twin = copy.copy(self)
        twin.weights = copy.deepcopy(self.weights, memo)
        return twin
