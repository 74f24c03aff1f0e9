"""Weight normalization (Salimans and Kingma, 2016), as a hook that recomputes the weight."""

from __future__ import annotations

from typing import Any

from trivet import Tensor

from ..modules.module import Module
from ..parameter import Parameter
from ._recompute import RecomputingHook


def norm_except_dim(tensor: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`, or with -1 that of the whole tensor."""
    if dim == -1:
        return tensor.norm()
    others = [other for other in range(tensor.dim()) if other != dim % tensor.dim()]
    return tensor.norm(2, others, keepdim=True) if others else tensor.abs()


def with_norm(direction: Tensor, magnitude: Tensor, dim: int) -> Tensor:
    return direction * (magnitude / norm_except_dim(direction, dim))


class WeightNorm(RecomputingHook):
    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        magnitude, direction = self.tensors(module)
        return with_norm(direction, magnitude, self.dim)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Any:
    """Replaces the parameter `name` by its magnitude `name_g` and its direction `name_v`."""
    hook = WeightNorm(name, dim)
    weight = hook.install(module).data
    module.register_parameter(f"{name}_g", Parameter(norm_except_dim(weight, hook.dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, ())
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Any:
    WeightNorm.remove(module, name)
    return module
