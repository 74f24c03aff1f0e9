"""Operators over functions and over sequences of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import trivet
from trivet import _C, _lazy

from ..common.tensor import map_tensors, tensors_in
from ._gradients import GradOperation  # noqa: F401

_CLASSES: dict[str, Any] = {
    "Tensor": trivet.Tensor,
    "Number": (int, float),
    "Int": int,
    "Float": float,
    "Bool": bool,
    "String": str,
    "Tuple": tuple,
    "List": list,
    "Dictionary": dict,
    "None": type(None),
    "Function": Callable,
    "TypeType": _C.dtype,
}


class MultitypeFuncGraph:
    """A function with an implementation for each combination of its arguments' types."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self._entries: list[tuple[list[Any], Callable[..., Any]]] = []

    def register(self, *type_names: str) -> Callable[[Any], Any]:
        def add(function: Callable[..., Any]) -> Callable[..., Any]:
            # Nothing is of a type that Trivet lacks, such as "RowTensor".
            self._entries.append(([_CLASSES.get(name, ()) for name in type_names], function))
            return function

        return add

    def __call__(self, *args: Any) -> Any:
        if len(self._entries) == 1:
            return self._entries[0][1](*args)
        for classes, function in self._entries:
            if len(classes) == len(args) and all(map(isinstance, args, classes)):
                return function(*args)
        given = ", ".join(type(arg).__name__ for arg in args)
        raise ValueError(f"{self.name} has no implementation for ({given})")


class Map:
    """Applies a function to the corresponding items of sequences."""

    def __init__(self, ops: Any = None, reverse: bool = False) -> None:
        self.ops = ops

    def __call__(self, *args: Any) -> Any:
        return self._each(*args) if self.ops is None else self._each(self.ops, *args)

    def _each(self, function: Callable[..., Any], *sequences: Any) -> Any:
        return tuple(function(*items) for items in zip(*sequences, strict=True))


class HyperMap(Map):
    """Like `Map`, through nested sequences."""

    def _each(self, function: Callable[..., Any], *sequences: Any) -> Any:
        if not isinstance(sequences[0], (tuple, list)):
            return function(*sequences)
        return tuple(self._each(function, *items) for items in zip(*sequences, strict=True))


hyper_map = HyperMap()
partial = functools.partial


def depend(value: Any, expr: Any) -> Any:
    """Effects happen in the program's order in both modes, so `expr` has had its own."""
    return value


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    def clip(tensor: Any) -> Any:
        # The bounds are taken one at a time, since only one of them may be a tensor.
        clipped = tensor if clip_value_min is None else _C.clamp(tensor, min=clip_value_min)
        clipped = clipped if clip_value_max is None else _C.clamp(clipped, max=clip_value_max)
        return clipped.to(tensor.dtype)

    if clip_value_min is None and clip_value_max is None:
        raise ValueError("clip_by_value: give at least one bound")
    return map_tensors(clip, x)


def _joint_norm(x: Any, order: float) -> Any:
    norms = [_C.norm(tensor.float(), order) for tensor in tensors_in(x)]
    return _C.norm(_C.stack(norms), order)


def _scaled(x: Any, factor: Any) -> Any:
    return map_tensors(lambda tensor: (tensor * factor).to(tensor.dtype), x)


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    if use_norm is not None:
        raise ValueError("clip_by_global_norm: use_norm must be None")
    if not clip_norm > 0:
        raise ValueError(f"clip_by_global_norm: clip_norm must be positive, got {clip_norm}")
    clipped = _scaled(x, clip_norm / _joint_norm(x, 2).clamp(min=clip_norm))
    return tuple(clipped) if isinstance(clipped, list) else clipped


def clip_by_norm(
    x: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Any:
    norm = _joint_norm(x, norm_type)
    if error_if_nonfinite and not norm.isfinite():
        raise RuntimeError(f"clip_by_norm: the norm is {norm.item()}")
    return _scaled(x, (max_norm / (norm + 1e-6)).clamp(max=1.0))


__getattr__ = _lazy.importer(__name__, {})
