"""Defines custom ops in Python. They are called as `ops.namespace.name`."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any

from . import _C
from ._custom_op import OPERATORS, Kernel, Operator

__all__ = [
    "CustomOpDef",
    "Library",
    "custom_op",
    "define",
    "impl",
    "register_autocast",
    "register_autograd",
    "register_fake",
    "register_kernel",
]

CustomOpDef = Operator
Devices = str | Iterable[str] | None


def _find(op: str | Operator) -> Operator:
    if isinstance(op, Operator):
        return op
    if op not in OPERATORS:
        raise RuntimeError(f"the op {op} is not defined")
    return OPERATORS[op]


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: Devices = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Makes a function an op, which autograd does not look into. Without `fn`, a decorator."""

    def make_op(fn: Kernel) -> Operator:
        op = Operator(name, inspect.signature(fn))
        op.mutates = bool(mutates_args)
        op.register_kernel(device_types, fn)
        return op

    return make_op if fn is None else make_op(fn)


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: Any = ()) -> None:
    """Kernels get the arguments as given, so the schema only tells whether one is written."""
    Operator(qualname).mutates = "!" in schema


def impl(qualname: Any, types: Any, func: Any = None, *, lib: Any = None) -> Any:
    """`types` are devices or PyTorch's dispatch keys."""
    if isinstance(qualname, Library):  # the older form: a library, a name and a key
        return impl(qualname._qualified(types), [func or qualname.dispatch_key])
    if func is None:
        return lambda func: impl(qualname, types, func)
    for key in [types] if isinstance(types, str) else types or ["default"]:
        _register(_find(qualname), key, func)
    return func


def _register(op: Operator, key: str, fn: Kernel) -> None:
    if key in ("", "CompositeImplicitAutograd"):
        op.composite = fn
    elif key in ("default", "CompositeExplicitAutograd"):
        op.register_kernel(None, fn)
    elif key.lower() in ("cpu", "cuda", "meta", "mps", "npu", "xpu", "privateuse1"):
        op.register_kernel(key.lower().replace("privateuse1", "npu"), fn)
    elif not key.startswith("Autocast") or op.kernels.keys() - {"meta"}:
        # An op with no kernel has nothing to cast for, and a composite's own ops follow autocast.
        raise NotImplementedError(f"{op.name}: Trivet lacks the dispatch key {key}")


def register_kernel(
    op: str | Operator, device_types: Devices, func: Kernel | None = None, /, *, lib: Any = None
) -> Any:
    return _find(op).register_kernel(device_types, func)


def register_fake(op: str | Operator, func: Kernel | None = None, /, **options: Any) -> Any:
    """`func` makes the results for `meta` tensors."""
    return _find(op).register_kernel("meta", func)


def register_autograd(
    op: str | Operator, backward: Kernel, /, *, setup_context: Any = None, lib: Any = None
) -> None:
    _find(op).register_autograd(backward, setup_context=setup_context)


def register_autocast(
    op: str | Operator, device_type: str, cast_inputs: _C.dtype, /, *, lib: Any = None
) -> None:
    _find(op).register_autocast(device_type, cast_inputs)


class Library:
    """The ops of one namespace."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def _qualified(self, name: str) -> str:
        return name if "::" in name else f"{self.ns}::{name}"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        name = schema.partition("(")[0].strip()
        define(self._qualified(name), schema)
        return name

    def impl(self, op_name: str | Operator, fn: Kernel, dispatch_key: str = "") -> None:
        op = self._qualified(op_name) if isinstance(op_name, str) else op_name
        _register(_find(op), dispatch_key or self.dispatch_key, fn)
