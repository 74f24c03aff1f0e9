"""Compares the tape's derivatives with finite differences. The inputs should be float64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._tensor import Tensor
from ._engine import as_tuple, grad
from .functional import jacobian


def _needs_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _flat_results(func: Callable[..., Any], args: list[Any]) -> Tensor:
    results = [y for y in as_tuple(func(*args)) if isinstance(y, Tensor) and y.is_floating_point()]
    return _C.cat([y.reshape(-1) for y in results])


def _differences(func: Callable[[Tensor], Tensor], x: Tensor, eps: float) -> Tensor:
    def nudged(element: int, step: float) -> Tensor:
        moved = x.detach().reshape(-1).clone()
        moved[element] += step
        return func(moved.view(x.shape).requires_grad_()).detach()

    columns = [(nudged(i, eps) - nudged(i, -eps)) / (2 * eps) for i in range(x.numel())]
    return _C.stack(columns, 1).view(-1, *x.shape)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    args = list(as_tuple(inputs))
    if not any(map(_needs_grad, args)):
        raise ValueError("gradcheck: at least one input must require a gradient")
    for i, x in enumerate(args):
        if not _needs_grad(x) or x.numel() == 0:
            continue
        if x.is_complex():
            raise NotImplementedError(f"gradcheck: input {i} must be real, got {x.dtype}")

        def along(x: Tensor, i: int = i) -> Tensor:
            return _flat_results(func, [*args[:i], x, *args[i + 1 :]])

        taped, measured = jacobian(along, x), _differences(along, x, eps)
        if not _C.allclose(taped, measured.to(taped.dtype), rtol, atol):
            if not raise_exception:
                return False
            raise RuntimeError(
                f"Jacobian mismatch for input {i},\nnumerical:{measured}\nanalytical:{taped}"
            )
    return True


def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    args = as_tuple(inputs)

    def taped_results(*args: Any) -> list[Tensor]:
        return list(filter(_needs_grad, as_tuple(func(*args))))

    def gradients(*both: Any) -> tuple[Tensor, ...]:
        own, seeds = both[: len(args)], both[len(args) :]
        wanted = list(filter(_needs_grad, own))
        return grad(taped_results(*own), wanted, seeds, create_graph=True, materialize_grads=True)

    seeds = as_tuple(grad_outputs) or [
        _C.randn_like(y).requires_grad_() for y in taped_results(*args)
    ]
    return gradcheck(gradients, (*args, *seeds), **options)
