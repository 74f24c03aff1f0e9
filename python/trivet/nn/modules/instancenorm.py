"""Normalization of each channel of each sample."""

from __future__ import annotations

from typing import Any

from trivet import Tensor

from .. import functional as F
from .batchnorm import _LazyNormBase, _NormBase


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def _get_no_batch_dim(self) -> int:
        return self._input_ranks[0]

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if input.dim() == self._get_no_batch_dim():
            return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)
        return self._apply_instance_norm(input)

    def _apply_instance_norm(self, input: Tensor) -> Tensor:
        if self.affine and input.shape[1] != self.num_features:
            raise ValueError(
                f"the input must have {self.num_features} channels, got {input.shape[1]}"
            )
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        uses_input = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, uses_input, self.momentum or 0.0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    _input_ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    _input_ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    _input_ranks = (4, 5)


class LazyInstanceNorm1d(_LazyNormBase, _InstanceNorm):
    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyNormBase, _InstanceNorm):
    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyNormBase, _InstanceNorm):
    cls_to_become = InstanceNorm3d
