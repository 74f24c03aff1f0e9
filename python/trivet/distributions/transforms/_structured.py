"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import trivet
from trivet import Size, Tensor
from trivet.nn.functional import logsigmoid, pad

from .. import constraints
from ..utils import triangle_side, tril_matrix_to_vec, vec_to_tril_matrix
from ._base import Comparable
from ._elementwise import TanhTransform, inside_unit_interval

_REAL_MATRIX = constraints.independent(constraints.real, 2)


def _with_event(shape: Sequence[int], old_rank: int, new: Sequence[int]) -> Size:
    return Size((*shape[: len(shape) - old_rank], *new))


def _last_size(shape: Sequence[int]) -> int:
    if not shape:
        raise ValueError("the transform needs at least one dim")
    return shape[-1]


def _products_before(factors: Tensor) -> Tensor:
    """One longer than `factors`, starting from 1."""
    return pad(factors.cumprod(-1), (1, 0), value=1)


class ReshapeTransform(Comparable):
    bijective = True
    _settings = ("in_shape", "out_shape")

    def __init__(
        self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(
                f"the shapes must hold as many elements, got {in_shape} and {out_shape}"
            )
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        self.domain = constraints.independent(constraints.real, len(in_shape))
        self.codomain = constraints.independent(constraints.real, len(out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_with_event(x.shape, len(self.in_shape), ()))

    @staticmethod
    def _replaced(shape: Sequence[int], old: Size, new: Size) -> Size:
        if len(shape) < len(old) or tuple(shape[len(shape) - len(old) :]) != old:
            raise ValueError(f"the sizes must end in {list(old)}, got {list(shape)}")
        return _with_event(shape, len(old), new)

    def forward_shape(self, shape: Any) -> Size:
        return self._replaced(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Any) -> Size:
        return self._replaced(shape, self.out_shape, self.in_shape)


class SoftmaxTransform(Comparable):
    domain = constraints.real_vector
    codomain = constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Comparable):
    """Each number says what share of the remaining stick to break off. Zeros give equal parts."""

    domain = constraints.real_vector
    codomain = constraints.simplex
    bijective = True

    @staticmethod
    def _log_parts_left(x: Tensor) -> Tensor:
        return trivet.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        shares = inside_unit_interval((x - self._log_parts_left(x)).sigmoid())
        return pad(shares, (0, 1), value=1) * _products_before(1 - shares)

    def _inverse(self, y: Tensor) -> Tensor:
        broken = y[..., :-1]
        left = (1 - broken.cumsum(-1)).clamp(min=trivet.finfo(y.dtype).tiny)
        return broken.log() - left.log() + self._log_parts_left(broken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + logsigmoid(self._log_parts_left(x) - x)).sum(-1)

    def forward_shape(self, shape: Any) -> Size:
        return _with_event(shape, 1, [_last_size(shape) + 1])

    def inverse_shape(self, shape: Any) -> Size:
        return _with_event(shape, 1, [_last_size(shape) - 1])


class CorrCholeskyTransform(Comparable):
    """Each row breaks a stick of unit length in squares, with signed shares tanh(x)."""

    domain = constraints.real_vector
    codomain = constraints.corr_cholesky
    bijective = True

    @staticmethod
    def _left_before(y: Tensor) -> Tensor:
        """For each element below the diagonal, the squared length that its row still has."""
        return tril_matrix_to_vec(1 - pad(y.square().cumsum(-1), (1, -1)), diag=-1)

    def _call(self, x: Tensor) -> Tensor:
        most = 1 - trivet.finfo(x.dtype).eps
        shares = vec_to_tril_matrix(x.tanh().clamp(-most, most), diag=-1)
        lengths = _products_before((1 - shares[..., :-1].square()).sqrt())
        return (shares + trivet.eye(shares.shape[-1], dtype=x.dtype, device=x.device)) * lengths

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, diag=-1) * self._left_before(y).rsqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (TanhTransform().log_abs_det_jacobian(x, y) + self._left_before(y).log() / 2).sum(-1)

    def forward_shape(self, shape: Any) -> Size:
        return _with_event(shape, 1, [triangle_side(_last_size(shape), diag=-1)] * 2)

    def inverse_shape(self, shape: Any) -> Size:
        if len(shape) < 2 or shape[-2] != shape[-1]:
            raise ValueError(f"expected square matrices, got sizes {list(shape)}")
        return _with_event(shape, 2, [math.comb(shape[-1], 2)])


class LowerCholeskyTransform(Comparable):
    domain = _REAL_MATRIX
    codomain = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Comparable):
    domain = _REAL_MATRIX
    codomain = constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        lower = LowerCholeskyTransform()(x)
        return lower @ lower.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(trivet.linalg.cholesky(y))
