"""Runs a module's full backward hooks, by passing its inputs and outputs through identity ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trivet import Tensor
from trivet.autograd import Function

Gradients = tuple[Tensor | None, ...]


class BackwardHookFunction(Function):
    @staticmethod
    def forward(ctx: Any, visit: Callable[[Gradients], Gradients], *tensors: Tensor) -> Any:
        ctx.visit = visit
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Gradients:
        return (None, *ctx.visit(gradients))


def _differentiable_positions(values: tuple[Any, ...]) -> list[int]:
    return [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]


def _watch(values: tuple[Any, ...], visit: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    """Returns `values`, whose gradients now go through `visit`, with None for those without."""
    positions, count = _differentiable_positions(values), len(values)
    if not positions:
        return values

    def visit_spread(gradients: Gradients) -> Gradients:
        by_position = dict(zip(positions, gradients, strict=True))
        visited = visit(tuple(by_position.get(i) for i in range(count)))
        return tuple(visited[i] for i in positions)

    watched = BackwardHookFunction.apply(visit_spread, *(values[i] for i in positions))
    replaced = dict(zip(positions, watched, strict=True))
    items = [replaced.get(i, value) for i, value in enumerate(values)]
    return type(values)(*items) if hasattr(values, "_fields") else tuple(items)


def _replacement(gradients: Gradients, returned: Gradients | None) -> Gradients:
    if returned is None:
        return gradients
    if len(returned) != len(gradients):
        raise RuntimeError(
            f"a backward hook must return {len(gradients)} gradients, got {len(returned)}"
        )
    return tuple(returned)


class BackwardHooks:
    """The hooks of one call: `before` see the outputs' gradients, and `after` the inputs' too."""

    def __init__(
        self, module: object, before: list[Callable[..., Any]], after: list[Callable[..., Any]]
    ) -> None:
        self.module, self.before, self.after = module, before, after
        self.input_count = 0
        self.inputs_have_gradients = False
        self.grad_output: Gradients | None = None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.input_count = len(args)
        self.inputs_have_gradients = bool(_differentiable_positions(args))
        return _watch(args, self._visit_inputs)

    def watch_outputs(self, output: Any) -> Any:
        if isinstance(output, tuple):
            return _watch(output, self._visit_outputs)
        return _watch((output,), self._visit_outputs)[0]

    def _visit_outputs(self, grad_output: Gradients) -> Gradients:
        for hook in self.before:
            grad_output = _replacement(grad_output, hook(self.module, grad_output))
        self.grad_output = grad_output
        if not self.inputs_have_gradients:
            self._visit_inputs((None,) * self.input_count)
        return grad_output

    def _visit_inputs(self, grad_input: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        # A second derivative reaches the inputs without passing the outputs.
        if grad_output is not None:
            for hook in self.after:
                grad_input = _replacement(grad_input, hook(self.module, grad_input, grad_output))
        return grad_input
