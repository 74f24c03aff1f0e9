"""Limits on the size of gradients. `foreach` is accepted, and changes nothing."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from types import GeneratorType

import trivet
from trivet import _C, Tensor

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [grad for param in _listed(parameters) if (grad := param.grad) is not None]


def get_total_norm(
    tensors: Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the tensors' elements, taken as one vector."""
    tensors, order = _listed(tensors), float(norm_type)
    if not tensors:
        return trivet.tensor(0.0)
    device = tensors[0].device
    with trivet.no_grad():
        norms = [trivet.linalg.vector_norm(tensor, order).to(device) for tensor in tensors]
        total = trivet.linalg.vector_norm(trivet.stack(norms), order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(
            f"the total norm of order {order} is non-finite ({total.item()}); pass "
            "error_if_nonfinite=False to clip all the same"
        )
    return total


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scales the gradients down from `total_norm` to `max_norm`, if that is smaller."""
    with trivet.no_grad():
        scale = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
        # Only on the CPU can the scale be read without waiting for a device.
        if scale.device.type == "cpu" and _C.read_for_op("clip_grad_norm_", bool, scale == 1):
            return
        for grad in _gradients(parameters):
            grad.mul_(scale.to(grad.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients to a total norm of at most `max_norm`, and returns the norm before."""
    listed = _listed(parameters)
    if not listed and isinstance(parameters, GeneratorType):
        warnings.warn("`parameters` is an exhausted generator, so nothing is clipped", stacklevel=2)
    total = get_total_norm(_gradients(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


# The name before PyTorch 0.4, which older programs still use.
clip_grad_norm = clip_grad_norm_


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamps each element of the gradients to [-clip_value, clip_value]."""
    limit = float(clip_value)
    with trivet.no_grad():
        for grad in _gradients(parameters):
            grad.clamp_(-limit, limit)
