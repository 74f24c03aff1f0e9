"""`trace`, with PyTorch's arguments."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _C, _model
from .._nesting import nesting_of
from .._tensor import Tensor
from ..autograd.grad_mode import no_grad
from ..nn import Module
from ._modules import TracedModule


def _as_arguments(example: Any) -> tuple[Any, ...]:
    return tuple(example) if isinstance(example, (tuple, list)) else (example,)


def _agree(a: Any, b: Any, tolerance: float) -> bool:
    first: list[Tensor] = []
    second: list[Tensor] = []
    nesting_of(a, first)
    nesting_of(b, second)
    return all(
        x.shape == y.shape and _C.allclose(x, y, tolerance, tolerance, equal_nan=True)
        for x, y in zip(first, second, strict=False)
    )


def trace(
    func: Any,
    example_inputs: Any = None,
    optimize: bool | None = None,
    check_trace: bool = True,
    check_inputs: Iterable[Any] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    _force_outplace: bool = False,
    _module_class: Any = None,
    _compilation_unit: Any = None,
    example_kwarg_inputs: Mapping[str, Any] | None = None,
    _store_inputs: bool = True,
) -> TracedModule:
    """Records the ops that a module or a function runs for an example. Sizes stay variable.

    The result is compared with `func` on each of `check_inputs`, and a difference is a warning.
    """
    if not callable(func):
        raise TypeError(f"jit.trace: expected a module or a function, got {type(func).__name__}")
    if (example_inputs is None) == (example_kwarg_inputs is None):
        raise RuntimeError("jit.trace: give either example_inputs or example_kwarg_inputs")
    args = () if example_inputs is None else _as_arguments(example_inputs)
    model = _model.trace(func, args, example_kwarg_inputs)
    traced = TracedModule(model, getattr(func, "__self__", func))
    for i, example in enumerate(check_inputs if check_trace and check_inputs else ()):
        args, kwargs = ((), example) if example_kwarg_inputs else (_as_arguments(example), {})
        with no_grad():
            if not _agree(traced(*args, **kwargs), func(*args, **kwargs), check_tolerance):
                message = f"the trace and the program give different results for check_inputs[{i}]"
                warnings.warn(message, _model.TracerWarning, stacklevel=2)
    return traced


def trace_module(mod: Module, inputs: Mapping[str, Any], **options: Any) -> TracedModule:
    if list(inputs) != ["forward"]:
        raise NotImplementedError(
            f"jit.trace_module: a model has the one method 'forward', got {list(inputs)}; "
            "trace each of the others by itself, as in jit.trace(mod.encode, example)"
        )
    if checks := options.get("check_inputs"):
        options["check_inputs"] = [check["forward"] for check in checks]
    return trace(mod, inputs["forward"], **options)
