"""Transforms that are made of others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import trivet
from trivet import Tensor

from .. import constraints
from ..utils import _sum_rightmost
from ._base import Comparable, Transform


def _with_event_dim(allowed: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    missing = event_dim - allowed.event_dim
    return constraints.independent(allowed, missing) if missing > 0 else allowed


def _cached(parts: Sequence[Transform], cache_size: int) -> list[Transform]:
    return [part.with_cache(cache_size) if cache_size else part for part in parts]


class ComposeTransform(Comparable):
    """Applies the parts in order."""

    _settings = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = _cached(parts, cache_size)
        self.bijective = all(part.bijective for part in parts)

    def _event_dims(self) -> tuple[int, int]:
        """The fewest dims that an argument's event can have, and those of the result's."""
        needed = gained = 0
        for part in self.parts:
            needed = max(needed, part.domain.event_dim - gained)
            gained += part.codomain.event_dim - part.domain.event_dim
        return needed, needed + gained

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> constraints.Constraint:
        first = self.parts[0].domain if self.parts else constraints.real
        return _with_event_dim(first, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> constraints.Constraint:
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _with_event_dim(last, self._event_dims()[1])

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return trivet.zeros_like(x)
        total: Any = 0
        event_dim = self.domain.event_dim
        for position, part in enumerate(self.parts, 1):
            result = y if position == len(self.parts) else part(x)
            unseen = event_dim - part.domain.event_dim
            total = total + _sum_rightmost(part.log_abs_det_jacobian(x, result), unseen)
            x, event_dim = result, part.codomain.event_dim + unseen
        return total

    def forward_shape(self, shape: Any) -> Any:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Any) -> Any:
        return self.inv.forward_shape(shape)

    def __repr__(self) -> str:
        return "ComposeTransform(\n    " + ",\n    ".join(map(repr, self.parts)) + "\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Comparable):
    """Counts more dims as part of the event, so the determinant is taken over them too."""

    _settings = ("base_transform", "reinterpreted_batch_ndims")
    sign = property(lambda self: self.base_transform.sign)

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.base_transform = base_transform.with_cache(cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.bijective = base_transform.bijective
        self.domain = constraints.independent(base_transform.domain, reinterpreted_batch_ndims)
        self.codomain = constraints.independent(base_transform.codomain, reinterpreted_batch_ndims)

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        each = self.base_transform.log_abs_det_jacobian(x, y)
        return _sum_rightmost(each, self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Any) -> Any:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Any) -> Any:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"IndependentTransform({self.base_transform}, {self.reinterpreted_batch_ndims})"


class _Piecewise(Transform):
    """A transform for each part of a tensor along `dim`."""

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _cached(tseq, cache_size), dim
        self.bijective = all(part.bijective for part in tseq)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _join(self, parts: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def _paired(self, *values: Tensor) -> Any:
        return zip(self.transforms, *map(self._split, values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in self._paired(x)])

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join([part.inv(piece) for part, piece in self._paired(y)])


class StackTransform(_Piecewise):
    domain = property(lambda self: constraints.stack([f.domain for f in self.transforms], self.dim))
    codomain = property(
        lambda self: constraints.stack([f.codomain for f in self.transforms], self.dim)
    )

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.unbind(self.dim)

    def _join(self, parts: list[Tensor]) -> Tensor:
        return trivet.stack(parts, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._join([part.log_abs_det_jacobian(a, b) for part, a, b in self._paired(x, y)])


class CatTransform(_Piecewise):
    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(tseq) if lengths is None else list(lengths)
        self.length = sum(self.lengths)
        self.domain = constraints.cat([part.domain for part in tseq], dim, self.lengths)
        self.codomain = constraints.cat([part.codomain for part in tseq], dim, self.lengths)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _join(self, parts: list[Tensor]) -> Tensor:
        return trivet.cat(parts, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms: Any = [
            _sum_rightmost(part.log_abs_det_jacobian(a, b), self.event_dim - part.event_dim)
            for part, a, b in self._paired(x, y)
        ]
        dim = self.dim % x.dim()
        is_batch_dim = dim < x.dim() - self.event_dim
        return trivet.cat(terms, dim) if is_batch_dim else trivet.stack(terms).sum(0)
