"""Spectral normalization (Miyato and others, 2018), as a hook that recomputes the weight."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from .. import functional as F
from ..modules.conv import _ConvTransposeNd
from ..modules.module import Module
from ._recompute import RecomputingHook


def output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def random_unit_vectors(matrix: Tensor, eps: float) -> list[Tensor]:
    return [F.normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


def power_iterate(matrix: Tensor, source: Tensor, image: Tensor, steps: int, eps: float) -> None:
    """Moves the two vectors toward the leading right and left singular vectors, in place."""
    if steps <= 0:
        raise ValueError(f"n_power_iterations must be positive, got {steps}")
    with trivet.no_grad():
        for _ in range(steps):
            image.copy_(F.normalize(matrix @ source, dim=0, eps=eps))
            source.copy_(F.normalize(matrix.t() @ image, dim=0, eps=eps))


def largest_singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    # Copies, since a GAN calls the module again, updating the vectors, before it goes backward.
    return u.clone() @ (matrix @ v.clone())


class SpectralNorm(RecomputingHook):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        self.name = name
        self.n_power_iterations = n_power_iterations
        self.dim = dim
        self.eps = eps

    def compute_weight(self, module: Module) -> Tensor:
        if module.training:
            weight, u, v = self.tensors(module)
            power_iterate(as_matrix(weight, self.dim).t(), u, v, self.n_power_iterations, self.eps)
        return self.final_weight(module)

    def final_weight(self, module: Module) -> Tensor:
        weight, u, v = self.tensors(module)
        return weight / largest_singular_value(as_matrix(weight, self.dim), u, v)


class SpectralNormStateDictHook:
    """Marks a state dict as having the vector v, which PyTorch otherwise tries to work out."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, module: Module, state_dict: Any, prefix: str, metadata: Any) -> None:
        metadata.setdefault("spectral_norm", {})[f"{self.fn.name}.version"] = 1


class SpectralNormLoadStateDictPreHook:
    """PyTorch's pickles hold one, to work out a v that is missing. Here that is a missing key."""

    def __call__(self, *arguments: Any) -> None:
        pass


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """Divides the parameter `name`, kept as `name_orig`, by its largest singular value."""
    hook = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    weight = hook.install(module)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.data)  # so that an initializer still reaches the values
    u, v = random_unit_vectors(as_matrix(weight.data, hook.dim), eps)
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    module.register_state_dict_post_hook(SpectralNormStateDictHook(hook))
    return module


def remove_spectral_norm(module: Module, name: str = "weight") -> Any:
    SpectralNorm.remove(module, name)
    for key, hook in list(module._state_dict_hooks.items()):
        if isinstance(hook, SpectralNormStateDictHook) and hook.fn.name == name:
            del module._state_dict_hooks[key]
    return module
