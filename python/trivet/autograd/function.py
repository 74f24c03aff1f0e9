"""Ops whose gradient the user writes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from .. import _C
from .._tensor import Tensor
from .grad_mode import no_grad


class FunctionCtx(_C.Node):
    """What `forward` leaves for `backward`. It is also the `grad_fn` of the results."""

    _forward_cls: ClassVar[type[Function]]
    needs_input_grad: tuple[bool, ...]
    # The marks that the extension reads when `forward` returns.
    to_save: tuple[Tensor | None, ...] = ()
    dirty_tensors: tuple[Tensor, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """`func.jvp` differentiates `backward` and never calls a `jvp`, so nothing is kept."""

    def mark_dirty(self, *args: Tensor) -> None:
        """Names the arguments that `forward` wrote in place."""
        self.dirty_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Whether the gradient of an unused result is zeros, as by default, or None."""
        self.materialize_grads = bool(value)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return _C.saved_tensors(self)

    saved_variables = saved_tensors

    def _record(self, args: tuple[Any, ...], results: Any) -> Any:
        try:
            return _C.record_results(self, args, results)
        finally:  # a result among the marks would be a cycle
            self.to_save = self.dirty_tensors = self.non_differentiable = ()

    def _backward(self, gradients: tuple[Tensor | None, ...]) -> Any:
        return self._forward_cls.backward(self, *gradients)


class Function:
    """Derive from this with a static `forward` and `backward`, and call `apply`."""

    _backward_cls: ClassVar[type[FunctionCtx]]
    # Typed loosely, because each subclass has parameters of its own.
    forward: ClassVar[Any]
    backward: ClassVar[Any]
    setup_context: ClassVar[Any] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        members = {"_forward_cls": cls, "__module__": __name__}
        cls._backward_cls = type(f"{cls.__name__}Backward", (FunctionCtx,), members)

    @staticmethod  # type: ignore[no-redef]
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a custom autograd.Function must define forward")

    @staticmethod  # type: ignore[no-redef]
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("a custom autograd.Function must define backward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"a Function is not called: use {type(self).__name__}.apply")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        takes_context = cls.setup_context is None
        if kwargs or not takes_context:
            args = _positional(cls.forward, (None,) * takes_context + args, kwargs)[takes_context:]
        ctx = _C.make_context(cls._backward_cls, args)
        with no_grad():
            if takes_context:
                results = cls.forward(ctx, *args)
            else:
                results = cls.forward(*args)
                cls.setup_context(ctx, args, results)
        return ctx._record(args, results)


class InplaceFunction(Function):
    """A base class from before `mark_dirty`, which older programs still derive from."""


def _positional(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    import inspect

    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    if bound.kwargs:
        raise TypeError(f"apply takes no keyword-only arguments, got {list(bound.kwargs)}")
    return bound.args


class _NotTwice(Function):
    @staticmethod
    def forward(ctx: Any, results: tuple[Any, ...], *gradients: Any) -> Any:
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that is not on the tape, so that a second derivative is an error."""

    @functools.wraps(fn)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with no_grad():
            results = fn(ctx, *gradients)
        return _NotTwice.apply(results, *gradients) if _C.is_grad_enabled() else results

    return backward
