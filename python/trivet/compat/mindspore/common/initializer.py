"""Rules for a parameter's first values. They draw from Trivet's generator, not MindSpore's."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

import trivet
from trivet import _C, _lazy
from trivet.nn import init as _init

from .. import _checks
from .dtype import dtype_to_nptype, float32, pytype_to_dtype
from .tensor import Tensor, adopt


class Initializer:
    """A subclass defines `_initialize`, which fills a NumPy array."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> None:
        self._fill(_C.from_numpy(arr))

    def _fill(self, tensor: trivet.Tensor) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize")

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)


class Constant(Initializer):
    def __init__(self, value: Any) -> None:
        self.value = value

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


class Uniform(Initializer):
    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.uniform_(tensor, -self.scale, self.scale)


class Normal(Initializer):
    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = _checks.at_least(sigma, "sigma"), mean

    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.normal_(tensor, self.mean, self.sigma)


class TruncatedNormal(Normal):
    """`a` and `b` bound the values themselves, and are not counted in sigmas."""

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__(sigma, mean)
        self.a, self.b = a, b

    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.trunc_normal_(tensor, self.mean, self.sigma, self.a, self.b)


class _WithGain(Initializer):
    _function: Any

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _fill(self, tensor: trivet.Tensor) -> None:
        type(self)._function(tensor, self.gain)


class XavierUniform(_WithGain):
    _function = _init.xavier_uniform_


class XavierNormal(_WithGain):
    _function = _init.xavier_normal_


class Orthogonal(_WithGain):
    _function = _init.orthogonal_


class _He(Initializer):
    _function: Any

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _fill(self, tensor: trivet.Tensor) -> None:
        type(self)._function(tensor, self.negative_slope, self.mode, self.nonlinearity)


class HeUniform(_He):
    _function = _init.kaiming_uniform_


class HeNormal(_He):
    _function = _init.kaiming_normal_


class VarianceScaling(Initializer):
    """Like MindSpore's, it draws "truncated_normal" uniformly, with the variance asked for."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        self.scale = _checks.positive(scale, "scale")
        self.mode = _checks.one_of(mode, "mode", ("fan_in", "fan_out", "fan_avg"))
        distributions = ("uniform", "truncated_normal", "untruncated_normal")
        self.distribution = _checks.one_of(distribution, "distribution", distributions)

    def _fill(self, tensor: trivet.Tensor) -> None:
        fans = _init._calculate_fan_in_and_fan_out(tensor)
        fan = {"fan_in": fans[0], "fan_out": fans[1], "fan_avg": sum(fans) / 2}[self.mode]
        sigma = math.sqrt(self.scale / max(fan, 1))
        is_normal = self.distribution == "untruncated_normal"
        (Normal(sigma) if is_normal else Uniform(math.sqrt(3) * sigma))._fill(tensor)


class Identity(Initializer):
    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.eye_(tensor)


class Dirac(Initializer):
    def __init__(self, groups: int = 1) -> None:
        self.groups = groups

    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.dirac_(tensor, self.groups)


class Sparse(Initializer):
    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self.sparsity, self.sigma = sparsity, sigma

    def _fill(self, tensor: trivet.Tensor) -> None:
        _init.sparse_(tensor, self.sparsity, self.sigma)


_PLAIN = (Zero, One, Uniform, Normal, TruncatedNormal, Orthogonal, VarianceScaling, Identity, Dirac)
_BY_ALIAS: dict[str, type[Initializer]] = {
    "zeros": Zero,
    "ones": One,
    "xavier_uniform": XavierUniform,
    "xavier_normal": XavierNormal,
    "he_uniform": HeUniform,
    "he_normal": HeNormal,
}
_BY_NAME = _BY_ALIAS | {kind.__name__.lower(): kind for kind in (*_BY_ALIAS.values(), *_PLAIN)}


def _calculate_correct_fan(shape: Any, mode: str) -> int:
    return _init._calculate_correct_fan(trivet.empty(shape, device="meta"), mode)


def _calculate_fan_in_and_fan_out(shape: Any) -> tuple[int, int]:
    """Private in MindSpore too, but programs import it."""
    return _init._calculate_fan_in_and_fan_out(trivet.empty(shape, device="meta"))


def initializer(init: Any, shape: Any = None, dtype: Any = float32) -> Tensor:
    """`init` is an Initializer or its name, a number, or a tensor of that shape."""
    sizes = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if isinstance(init, Tensor):
        if shape is not None and init.shape != sizes:
            raise ValueError(f"initializer: the tensor must have shape {sizes}, got {init.shape}")
        return init
    sizes = tuple(_checks.whole(size, "initializer: a size") for size in sizes)
    dtype = pytype_to_dtype(dtype or float32)
    if isinstance(init, str):
        init = _BY_NAME[_checks.one_of(init.lower(), "initializer: init", _BY_NAME)]()
    if type(init) in (Zero, One):
        init = init.value
    if isinstance(init, numbers.Number):
        return adopt(trivet.full(sizes, np.asarray(init).item(), dtype=dtype))
    if not isinstance(init, Initializer):
        raise TypeError(
            "initializer: init must be an Initializer, a name, a number or a Tensor, "
            f"got {type(init).__name__}"
        )
    is_wide = dtype.itemsize > 4 and (dtype.is_floating_point or isinstance(init, Constant))
    values = np.zeros(sizes, dtype_to_nptype(dtype if is_wide else float32))
    init(values)
    return Tensor(values, dtype)


__getattr__ = _lazy.importer(__name__, {})
