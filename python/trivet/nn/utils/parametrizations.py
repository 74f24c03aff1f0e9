"""Weight normalization, spectral normalization and orthogonality as parametrizations."""

from __future__ import annotations

from enum import Enum
from functools import partial
from typing import Any

import trivet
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

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    scaling = _SpectralNorm(getattr(module, name), n_power_iterations, output_dim(module, dim), eps)
    return register_parametrization(module, name, scaling)


_OrthMaps = Enum("_OrthMaps", "matrix_exp cayley householder")


def _orthonormalized(matrix: Tensor) -> Tensor:
    """Gram-Schmidt on the columns, which leaves orthonormal ones as they are."""
    q, r = trivet.linalg.qr(matrix)
    return q * r.diagonal(0, -2, -1).sgn().unsqueeze(-2)


class _Orthogonal(Module):
    """Reads the lower triangle of a tall matrix, or the upper one of a wide matrix.

    With a `base`, the result is relative to that rotation (Lezcano-Casado, 2019).
    """

    def __init__(self, weight: Tensor, orthogonal_map: _OrthMaps, use_trivialization: bool) -> None:
        super().__init__()
        if weight.is_complex() and orthogonal_map is _OrthMaps.householder:
            raise ValueError("the householder map takes real matrices only")
        self.shape = weight.shape
        self.orthogonal_map = orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def _mapped(self, tall: Tensor) -> Tensor:
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map is _OrthMaps.householder:
            # Each column is a reflection below the diagonal, and a fixed sign on it.
            vectors, signs = tall.tril(-1), tall.detach().diagonal(0, -2, -1).trunc()
            scales = 2 / (1 + vectors.square().sum(-2))
            return trivet.linalg.householder_product(vectors, scales) * signs.unsqueeze(-2)
        lower = F.pad(tall.tril(), (0, rows - columns))
        skew = lower - lower.mH
        if self.orthogonal_map is _OrthMaps.matrix_exp:
            return trivet.linalg.matrix_exp(skew)[..., :columns]
        identity = trivet.eye(rows, dtype=tall.dtype, device=tall.device)
        return trivet.linalg.solve(identity - skew / 2, identity + skew / 2)[..., :columns]

    def forward(self, X: Tensor) -> Tensor:
        rotation = self._mapped(self._upright(X))
        return self._upright(self.base @ rotation if hasattr(self, "base") else rotation)

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected sizes {list(self.shape)}, got {list(Q.shape)}")
        tall = self._upright(Q)
        *batch, rows, columns = tall.shape
        if hasattr(self, "base"):
            filler = tall.new_empty((*batch, rows, rows - columns)).normal_()
            self.base = _orthonormalized(trivet.cat([tall, filler], -1))
            # Every map takes this to the identity.
            stored = trivet.zeros_like(Q)
            stored.diagonal(0, -2, -1).fill_(-1)
            return stored
        if self.orthogonal_map is not _OrthMaps.householder:
            raise NotImplementedError("this map can be assigned to only with use_trivialization")
        stored, scales = trivet.geqrf(tall)
        diagonal = stored.diagonal(0, -2, -1)
        # LAPACK skips a reflection that `_mapped` makes, if a column is zero below the diagonal.
        diagonal.copy_(trivet.where(scales == 0, -diagonal, diagonal).sign())
        return self._upright(stored)


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Any:
    """Keeps the columns of a tall matrix orthonormal, or the rows of a wide one."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor) or weight.dim() < 2:
        raise ValueError(f"{type(module).__name__} has no matrix named '{name}'")
    is_square = weight.shape[-2] == weight.shape[-1]
    chosen = orthogonal_map or ("matrix_exp" if is_square or weight.is_complex() else "householder")
    if chosen not in _OrthMaps.__members__:
        raise ValueError(f"orthogonal_map must be in {[*_OrthMaps.__members__]}, got {chosen!r}")
    mapping = _Orthogonal(weight, _OrthMaps[chosen], use_trivialization)
    return register_parametrization(module, name, mapping, unsafe=True)
