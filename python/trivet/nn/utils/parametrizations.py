"""Weight and spectral normalization as parametrizations."""

from __future__ import annotations

from functools import partial
from typing import Any

from trivet import Tensor

from .. import functional as F
from ..modules.module import Module
from .parametrize import register_parametrization
from .spectral_norm import (
    as_matrix,
    largest_singular_value,
    output_dim,
    power_iterate,
    random_unit_vectors,
)
from .weight_norm import norm_except_dim, with_norm

# PyTorch's count, so that the first estimate is the same.
_WARM_UP_ITERATIONS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, magnitude: Tensor, direction: Tensor) -> Tensor:
        return with_norm(direction, magnitude, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except_dim(weight, self.dim), weight


def _accept_hook_keys(name: str, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
    """Renames what the older, hook-based weight_norm saved."""
    for suffix, original in (("g", "original0"), ("v", "original1")):
        if (key := f"{prefix}{name}_{suffix}") in state_dict:
            state_dict[f"{prefix}parametrizations.{name}.{original}"] = state_dict.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Any:
    module._register_load_state_dict_pre_hook(partial(_accept_hook_keys, name))
    return register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations = n_power_iterations
        self.dim = dim
        self.eps = eps
        if weight.dim() > 1:
            matrix = as_matrix(weight.detach(), dim)
            u, v = random_unit_vectors(matrix, eps)
            power_iterate(matrix, v, u, _WARM_UP_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.dim() == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = as_matrix(weight, self.dim)
        if self.training:
            power_iterate(matrix, self._v, self._u, self.n_power_iterations, self.eps)
        return weight / largest_singular_value(matrix, self._u, self._v)


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    scaling = _SpectralNorm(getattr(module, name), n_power_iterations, output_dim(module, dim), eps)
    return register_parametrization(module, name, scaling)
