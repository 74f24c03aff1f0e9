"""An op that a library defines in Python: its kernels, its gradient, and the choice among them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from . import _C
from ._autocast import is_autocast_enabled
from ._tensor import Tensor
from .autograd import Function, no_grad
from .utils._pytree import tree_flatten, tree_leaves, tree_map_only

Kernel = Callable[..., Any]
ANY_DEVICE = "any"

OPERATORS: dict[str, Operator] = {}


class Operator:
    """Registers itself under `name`, which is like "namespace::op" or "namespace::op.overload"."""

    def __init__(self, name: str, signature: inspect.Signature | None = None) -> None:
        if name.count("::") != 1:
            raise ValueError(f"an op's name must be like 'namespace::name', got {name!r}")
        self.name, self.signature = name, signature
        # Written in other ops, which give it a gradient, autocast and every device.
        self.composite: Kernel | None = None
        self.kernels: dict[str, Kernel] = {}
        self.autocast_dtypes: dict[str, _C.dtype] = {}
        self.backward: Kernel | None = None
        self.setup_context: Kernel | None = None
        self.mutates = False
        OPERATORS[name] = self
        family = name.partition(".")[0]
        if family not in OPERATORS:  # an overload is an attribute of the op without one
            Operator(family)

    def __getattr__(self, overload: str) -> Operator:
        name = f"{vars(self).get('name')}.{overload}"
        if overload != "default" and name not in OPERATORS:
            raise AttributeError(f"the op {name} is not defined")
        return OPERATORS.get(name, self)

    def __repr__(self) -> str:
        return f"<Operator {self.name}>"

    def register_kernel(
        self, device_types: str | Iterable[str] | None, fn: Kernel | None = None, /
    ) -> Any:
        if fn is None:
            return lambda fn: self.register_kernel(device_types, fn)
        devices = [device_types] if isinstance(device_types, str) else device_types or [ANY_DEVICE]
        self.kernels.update(dict.fromkeys(devices, fn))
        return fn

    def register_fake(self, fn: Kernel, /) -> Kernel:
        return self.register_kernel("meta", fn)

    def register_autograd(self, backward: Kernel, /, *, setup_context: Any = None) -> None:
        if self.mutates:
            raise RuntimeError(f"{self.name} writes to its arguments, so it cannot have a gradient")
        self.backward, self.setup_context = backward, setup_context

    def register_autocast(self, device_type: str, cast_inputs: _C.dtype) -> None:
        self.autocast_dtypes[device_type] = cast_inputs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.composite:
            return self.composite(*args, **kwargs)
        if self.signature:
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        device = next((x.device.type for x in tensors if not x.is_cpu), "cpu")
        kernel = self.kernels.get(device) or self.kernels.get(ANY_DEVICE)
        if kernel is None:
            raise NotImplementedError(f"Trivet lacks a kernel of {self.name} for {device}")
        if device in self.autocast_dtypes and is_autocast_enabled(device):
            return self._call_in_dtype(device, args, kwargs)
        if _C.is_grad_enabled() and not self.mutates and any(x.requires_grad for x in tensors):
            return self._call_on_tape(kernel, args, kwargs)
        with no_grad():
            return kernel(*args, **kwargs)

    def _call_in_dtype(self, device: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from .amp import autocast

        def cast(x: Tensor) -> Tensor:
            is_eligible = x.is_floating_point() and x.dtype != _C.float64
            return x.to(self.autocast_dtypes[device]) if is_eligible else x

        with autocast(device, enabled=False):
            return self(*tree_map_only(Tensor, cast, args), **kwargs)

    def _call_on_tape(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves, arrangement = tree_flatten(args)
        call = _Call(self, kernel, arrangement, kwargs)
        results = _CustomOp.apply(call, *leaves)
        return call.results.unflatten(results)


class _Call:
    """Stands between an op, whose arguments and results may be lists, and a flat Function."""

    def __init__(self, op: Operator, kernel: Kernel, inputs: Any, keywords: dict[str, Any]) -> None:
        self.op, self.kernel, self.inputs, self.keywords = op, kernel, inputs, keywords

    def forward(self, ctx: Any, leaves: Iterable[Any]) -> tuple[Any, ...]:
        inputs = self.inputs.unflatten(leaves)
        output = self.kernel(*inputs, **self.keywords)
        ctx.needs_input_grad = self.inputs.unflatten(ctx.needs_input_grad[1:])
        if self.op.setup_context:
            extra = {"keyword_only_inputs": self.keywords} if self.keywords else {}
            self.op.setup_context(ctx=ctx, inputs=inputs, output=output, **extra)
        results, self.results = tree_flatten(output)
        return tuple(results)

    def backward(self, ctx: Any, gradients: Iterable[Any]) -> list[Any]:
        if self.op.backward is None:
            raise RuntimeError(f"{self.op.name} has no gradient; give it one by register_autograd")
        nested = self.results.unflatten(gradients)
        given = self.op.backward(ctx, *(nested if isinstance(nested, tuple) else [nested]))
        given = given if isinstance(given, tuple) else (given,)
        wanted = self.inputs.children()
        # As in PyTorch, trailing arguments that are left at their defaults need no gradient.
        given += (None,) * (len(wanted) - len(given))
        return [
            leaf
            for spec, gradient in zip(wanted, given, strict=True)
            for leaf in ([None] * spec.num_leaves if gradient is None else tree_leaves(gradient))
        ]


class _CustomOp(Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *leaves: Any) -> Any:
        ctx._call = call
        return call.forward(ctx, leaves)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return None, *ctx._call.backward(ctx, gradients)
