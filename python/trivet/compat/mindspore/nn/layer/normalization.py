"""Normalization layers. Their scale and shift are called `gamma` and `beta`."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ... import _checks
from ...common.dtype import float32
from ...common.tensor import through_plain_tensors
from ...communication import management
from ..cell import Cell
from ._support import new_parameter

F = _C.nn


class _BatchNorm(Cell):
    """The argument `momentum` weighs the old statistics, and the attribute the new ones."""

    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.num_features = _checks.whole(num_features, f"{self.cls_name}: num_features")
        self.momentum = 1.0 - _checks.fraction(momentum, f"{self.cls_name}: momentum")
        self.format = _checks.one_of(data_format, f"{self.cls_name}: data_format", ["NCHW"])
        self.eps, self.use_batch_statistics = eps, use_batch_statistics
        self.moving_mean = new_parameter(moving_mean_init, num_features, dtype, "mean", False)
        self.moving_variance = new_parameter(
            moving_var_init, num_features, dtype, "variance", False
        )
        self.gamma = new_parameter(gamma_init, num_features, dtype, requires_grad=affine)
        self.beta = new_parameter(beta_init, num_features, dtype, requires_grad=affine)

    def _state_for(self, x: Any) -> tuple[Any, Any, Any, Any]:
        if x.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{self.cls_name}: the input must have {ranks} dims, got {x.shape}")
        return self.moving_mean, self.moving_variance, self.gamma, self.beta

    def construct(self, x: Any) -> Any:
        forced = self.use_batch_statistics
        from_batch = self.training if forced is None else forced
        settings = (*self._state_for(x), from_batch, self.momentum, self.eps)
        if from_batch and x.numel() == self.num_features:
            # PyTorch's op refuses a lone sample, as an epoch may end with. Two equal ones pass.
            return trivet.narrow(F.batch_norm(trivet.cat([x, x]), *settings), 0, 0, 1)
        return F.batch_norm(x, *settings)

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class SyncBatchNorm(_BatchNorm):
    """Trains on the batches of all ranks, or of those in this rank's list of `process_groups`."""

    _ranks = (2, 3, 4, 5)

    def __init__(self, *args: Any, process_groups: Any = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._group: str | None = None
        if process_groups is not None and management.get_group_size() > 1:
            ranks = sorted(rank for group in process_groups for rank in group)
            if ranks != list(range(management.get_group_size())):
                raise ValueError(f"process_groups must name each rank once, got {process_groups}")
            own = next(group for group in process_groups if management.get_rank() in group)
            self._group = f"SyncBatchNorm {sorted(own)}"
            if self._group not in management._groups:
                management.create_group(self._group, own)

    def construct(self, x: Any) -> Any:
        forced, group = self.use_batch_statistics, management._group_named(self._group)
        if not (group and (self.training if forced is None else forced)):
            return super().construct(x)
        from trivet.distributed._batch_norm import batch_norm

        state = self._state_for(x)
        return through_plain_tensors(batch_norm)(x, *state, self.momentum, self.eps, group)


class BatchNorm3d(Cell):
    """Checkpoints hold its parameters under `bn2d`."""

    def __init__(self, num_features: int, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self.bn2d = BatchNorm2d(num_features, *args, **kwargs)

    def construct(self, x: Any) -> Any:
        if x.ndim != 5:
            raise ValueError(f"BatchNorm3d: the input must have 5 dims, got {x.shape}")
        return trivet.reshape(self.bn2d(trivet.flatten(x, 2, 3)), x.shape)


class _InstanceNorm(_BatchNorm):
    """Always normalizes by the input's own statistics. `momentum` weighs the new ones."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Any = float32,
    ) -> None:
        super().__init__(
            num_features, eps, 1 - momentum, affine, gamma_init, beta_init, dtype=dtype
        )

    def construct(self, x: Any) -> Any:
        mean, variance, gamma, beta = self._state_for(x)
        if not self.training:
            mean = variance = None
        return F.instance_norm(x, mean, variance, gamma, beta, True, self.momentum, self.eps)


class InstanceNorm1d(_InstanceNorm):
    _ranks = (3,)


class InstanceNorm2d(_InstanceNorm):
    _ranks = (4,)


class InstanceNorm3d(_InstanceNorm):
    _ranks = (5,)


class LayerNorm(Cell):
    """Normalizes from `begin_norm_axis` on. `normalized_shape` is only the parameters' shape."""

    def __init__(
        self,
        normalized_shape: Any,
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        if not isinstance(normalized_shape, (tuple, list)):
            raise TypeError(
                f"LayerNorm: normalized_shape must be a tuple or a list, got {normalized_shape!r}"
            )
        self.normalized_shape, self.epsilon = normalized_shape, epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma = new_parameter(gamma_init, normalized_shape, dtype)
        self.beta = new_parameter(beta_init, normalized_shape, dtype)

    def construct(self, input_x: Any) -> Any:
        gamma, beta = self.gamma.to(input_x.dtype), self.beta.to(input_x.dtype)
        normalized = input_x.shape[self.begin_norm_axis :]
        if len(normalized) == gamma.ndim:
            return F.layer_norm(input_x, gamma.shape, gamma, beta, self.epsilon)
        return F.layer_norm(input_x, normalized, eps=self.epsilon) * gamma + beta

    def extend_repr(self) -> str:
        return f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}"


class GroupNorm(Cell):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.num_groups = _checks.whole(num_groups, "GroupNorm: num_groups")
        if num_channels % num_groups:
            raise ValueError(f"GroupNorm: {num_groups} groups must divide {num_channels} channels")
        self.num_channels, self.eps, self.affine = num_channels, eps, affine
        self.gamma = new_parameter(gamma_init, num_channels, dtype, requires_grad=affine)
        self.beta = new_parameter(beta_init, num_channels, dtype, requires_grad=affine)

    def construct(self, x: Any) -> Any:
        gamma, beta = self.gamma.to(x.dtype), self.beta.to(x.dtype)
        return F.group_norm(x, self.num_groups, gamma, beta, self.eps)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class LRN(Cell):
    """Unlike PyTorch's, `alpha` weighs the sum of the neighbours' squares, not their mean."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        _checks.one_of(norm_region, "LRN: norm_region", ["ACROSS_CHANNELS"])
        size = 2 * _checks.whole(depth_radius, "LRN: depth_radius", least=0) + 1
        self._settings = (size, alpha * size, beta, bias)

    def construct(self, input_x: Any) -> Any:
        return F.local_response_norm(input_x, *self._settings)
