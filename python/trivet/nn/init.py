"""Initializers. Each fills a tensor in place, with the draws that PyTorch makes, and returns it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import trivet
from trivet import Generator, Tensor

_GAINS = {"sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1} | {
    f"{kind}{rank}d": 1 for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through `nonlinearity`. `param` is a leaky slope."""
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        raise ValueError(f"no gain is known for the nonlinearity {nonlinearity!r}")
    slope = 0.01 if param is None else param
    if isinstance(slope, bool) or not isinstance(slope, (int, float)):
        raise ValueError(f"the negative slope must be a number, got {slope!r}")
    return math.sqrt(2 / (1 + slope**2))


def _check_rank(tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.dim() <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"this initializer needs {bounds} dims, got sizes {list(tensor.shape)}")


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _check_rank(tensor, 2)
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"the mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    with trivet.no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    with trivet.no_grad():
        return tensor.normal_(mean, std, generator=generator)


def constant_(tensor: Tensor, val: float) -> Tensor:
    with trivet.no_grad():
        return tensor.fill_(val)


# The other initializers call these, so that a program may patch each public name on its own.
_no_grad_uniform_, _no_grad_normal_, _no_grad_fill_ = uniform_, normal_, constant_


def ones_(tensor: Tensor) -> Tensor:
    return _no_grad_fill_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    return _no_grad_fill_(tensor, 0)


def eye_(tensor: Tensor) -> Tensor:
    _check_rank(tensor, 2, 2)
    with trivet.no_grad():
        tensor.zero_().diagonal().fill_(1)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Makes a convolution's weight pass on as many channels of each group as it can."""
    _check_rank(tensor, 3, 5)
    if tensor.shape[0] % groups:
        raise ValueError(f"{groups} groups must divide the {tensor.shape[0]} output channels")
    with trivet.no_grad():
        center = tensor.zero_()[(..., *(size // 2 for size in tensor.shape[2:]))]
        center.unflatten(0, (groups, -1)).diagonal(0, 1, 2).fill_(1)
    return tensor


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    return _no_grad_normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fan = _calculate_correct_fan(tensor, mode)
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    return _no_grad_normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draws from a normal distribution cut to [a, b], by rejection."""
    if a > b:
        raise ValueError(f"the lower bound must not exceed the upper, got {a} and {b}")
    if tensor.is_meta:
        return tensor
    mass = (
        math.erf((b - mean) / std / math.sqrt(2)) - math.erf((a - mean) / std / math.sqrt(2))
    ) / 2
    nearest = (min(max(mean, a), b) - mean) / std

    def blank() -> Tensor:
        return trivet.empty_like(tensor)

    with trivet.no_grad():
        rejected = trivet.ones_like(tensor, dtype=trivet.bool)
        while rejected.any():
            # Normal draws mostly miss an interval of little mass; uniform ones never do.
            if mass > 0.3:
                drawn = blank().normal_(mean, std, generator=generator)
                misses = (drawn < a) | (drawn > b)
            else:
                drawn = blank().uniform_(a, b, generator=generator)
                log_density = (nearest**2 - ((drawn - mean) / std) ** 2) / 2
                misses = blank().uniform_(generator=generator).log_() > log_density
            tensor.copy_(trivet.where(rejected, drawn, tensor))
            rejected &= misses
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Makes the rows orthonormal, or the columns if there are fewer. Later dims count as one."""
    _check_rank(tensor, 2)
    if tensor.numel() == 0 or tensor.is_meta:
        return tensor
    with trivet.no_grad():
        noise = tensor.new_empty(tensor.shape).flatten(1).normal_(generator=generator)
        wide = noise.shape[0] < noise.shape[1]
        q, r = trivet.linalg.qr(noise.t() if wide else noise)
        # With a positive diagonal in r, the factorization is unique and q is uniformly distributed.
        q = q * r.diagonal().sign()
        return tensor.copy_((q.t() if wide else q).reshape(tensor.shape)).mul_(gain)


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draws from a normal distribution, and then zeroes that fraction of each column."""
    _check_rank(tensor, 2, 2)
    rows, columns = tensor.shape
    with trivet.no_grad():
        tensor.normal_(0, std, generator=generator)
        for column in range(columns):
            tensor[trivet.randperm(rows)[: math.ceil(sparsity * rows)], column] = 0
    return tensor


def _deprecated(initializer: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = initializer.__name__

    def old_spelling(*args: Any, **kwargs: Any) -> Tensor:
        warnings.warn(f"init.{name[:-1]} is now spelled init.{name}", FutureWarning, stacklevel=2)
        return initializer(*args, **kwargs)

    old_spelling.__name__ = old_spelling.__qualname__ = name[:-1]
    return old_spelling


uniform = _deprecated(uniform_)
normal = _deprecated(normal_)
constant = _deprecated(constant_)
eye = _deprecated(eye_)
dirac = _deprecated(dirac_)
xavier_uniform = _deprecated(xavier_uniform_)
xavier_normal = _deprecated(xavier_normal_)
kaiming_uniform = _deprecated(kaiming_uniform_)
kaiming_normal = _deprecated(kaiming_normal_)
orthogonal = _deprecated(orthogonal_)
sparse = _deprecated(sparse_)
