"""Compares the tape's derivatives with finite differences. The inputs should be float64."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from .. import _C
from .._tensor import Tensor
from ._engine import as_tuple
from .functional import _jacobians, _pull_back
from .grad_mode import enable_grad

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


class GradcheckError(RuntimeError):
    pass


def _needs_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _as_real(x: Tensor) -> Tensor:
    return _C.view_as_real(x) if x.is_complex() else x


def _inexact(results: Any) -> list[Tensor]:
    tensors = [y for y in as_tuple(results) if isinstance(y, Tensor)]
    return [y for y in tensors if y.is_floating_point() or y.is_complex()]


def _flat(results: list[Tensor]) -> Tensor:
    return _C.cat([_as_real(y).reshape(-1) for y in results] or [_C.empty(0)])


def _differences(evaluate: Callable[[], Tensor], x: Tensor, eps: float) -> Tensor:
    """Nudges `x` itself, since the function may reach it through a module instead."""
    elements = _as_real(x.data)
    original = elements.clone()

    def nudged(element: int, step: float) -> Tensor:
        moved = original.flatten().clone()
        moved[element] += step
        elements.copy_(moved.view(elements.shape))
        return evaluate().detach()

    try:
        columns = [(nudged(i, eps) - nudged(i, -eps)) / (2 * eps) for i in range(elements.numel())]
    finally:
        elements.copy_(original)
    return _C.stack(columns, 1)


def _first_fault(
    func: Callable[..., Any],
    args: tuple[Any, ...],
    eps: float,
    atol: float,
    rtol: float,
    noise: float,
) -> str | None:
    positions = [i for i, x in enumerate(args) if _needs_grad(x) and x.numel() > 0]
    inputs, results = [args[i] for i in positions], _inexact(func(*args))
    # Results that are off the tape count only if all are: others were marked as constants.
    kept = [i for i, y in enumerate(results) if y.requires_grad] or range(len(results))

    def evaluate() -> Tensor:
        results = _inexact(func(*args))
        return _flat([results[i] for i in kept])

    flat = _flat([results[i] for i in kept])
    blocks, repeats = (_jacobians(flat, inputs, False, False) for _ in range(2))
    for i, block, repeat in zip(positions, blocks, repeats, strict=True):
        measured = _differences(evaluate, args[i], eps)
        taped = _as_real(block).reshape(measured.shape).to(measured.dtype)
        if not _C.allclose(taped, measured, rtol, atol):
            return f"Jacobian mismatch for input {i},\nnumerical:{measured}\nanalytical:{taped}"
        if not _C.allclose(block, repeat, 0, noise):
            return f"backward is not reentrant: a second pass gave input {i} another gradient"
    return None


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Always compares whole Jacobians. The options that pick PyTorch's other checks do nothing."""
    if check_forward_ad or check_batched_forward_grad or not check_backward_ad:
        raise NotImplementedError("gradcheck: Trivet lacks forward-mode derivatives")
    args = as_tuple(inputs)
    if not any(map(_needs_grad, args)):
        raise ValueError("gradcheck: at least one input must require a gradient")
    for i, x in enumerate(args):
        if _needs_grad(x) and x.dtype not in (_C.float64, _C.complex128):
            warnings.warn(f"gradcheck: input {i} is {x.dtype}, too coarse to check", stacklevel=3)
    fault = _first_fault(func, args, eps, atol, rtol, nondet_tol)
    if fault and raise_exception:
        raise GradcheckError(fault)
    return fault is None


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **options: Any,
) -> bool:
    """`gradcheck`, with its options, of the backward pass."""
    args = as_tuple(inputs)

    def taped_results(*args: Any) -> list[Tensor]:
        return list(filter(_needs_grad, as_tuple(func(*args))))

    def gradients(*both: Any) -> tuple[Tensor, ...]:
        own, seeds = both[: len(args)], both[len(args) :]
        return _pull_back(taped_results(*own), list(filter(_needs_grad, own)), seeds, True)

    seeds = as_tuple(grad_outputs) or [
        _C.randn_like(y).requires_grad_() for y in taped_results(*args)
    ]
    modes = {"check_forward_ad": check_fwd_over_rev, "check_backward_ad": check_rev_over_rev}
    return gradcheck(gradients, (*args, *seeds), **modes, **options)
