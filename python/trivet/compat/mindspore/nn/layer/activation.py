"""Activations."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ... import _checks, ops
from ...common.dtype import float32
from ...common.tensor import Tensor
from ..cell import Cell
from ._support import Function, new_parameter

F = _C.nn


class ReLU(Function):
    def __init__(self) -> None:
        super().__init__(F.relu)


class ReLU6(Function):
    def __init__(self) -> None:
        super().__init__(F.relu6)


class SeLU(Function):
    def __init__(self) -> None:
        super().__init__(F.selu)


class SiLU(Function):
    def __init__(self) -> None:
        super().__init__(F.silu)


class Mish(Function):
    def __init__(self) -> None:
        super().__init__(F.mish)


class Tanh(Function):
    def __init__(self) -> None:
        super().__init__(trivet.tanh)


class Tanhshrink(Function):
    def __init__(self) -> None:
        super().__init__(F.tanhshrink)


class Sigmoid(Function):
    def __init__(self) -> None:
        super().__init__(trivet.sigmoid)


class LogSigmoid(Function):
    def __init__(self) -> None:
        super().__init__(F.logsigmoid)


class Softsign(Function):
    def __init__(self) -> None:
        super().__init__(F.softsign)


class HSwish(Function):
    def __init__(self) -> None:
        super().__init__(F.hardswish)


class HSigmoid(Function):
    def __init__(self) -> None:
        super().__init__(F.hardsigmoid)


class FastGelu(Function):
    def __init__(self) -> None:
        super().__init__(ops.fast_gelu)


class ELU(Function):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(F.elu, alpha=alpha)


class CELU(Function):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(F.celu, alpha=alpha)


class LeakyReLU(Function):
    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__(F.leaky_relu, alpha=alpha)


class Hardtanh(Function):
    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__(F.hardtanh, min_val=min_val, max_val=max_val)


class HShrink(Function):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(F.hardshrink, lambd=lambd)


class SoftShrink(Function):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(F.softshrink, lambd=lambd)


class Threshold(Function):
    def __init__(self, threshold: float, value: float) -> None:
        super().__init__(F.threshold, threshold=threshold, value=value)


class GLU(Function):
    def __init__(self, axis: int = -1) -> None:
        super().__init__(F.glu, axis=axis)


class Softmax(Function):
    def __init__(self, axis: int | tuple[int] = -1) -> None:
        super().__init__(ops.softmax, axis=axis)


class Softmin(Function):
    def __init__(self, axis: int = -1) -> None:
        super().__init__(F.softmin, axis=axis)


class LogSoftmax(Function):
    def __init__(self, axis: int = -1) -> None:
        super().__init__(F.log_softmax, axis=axis)


class Softmax2d(Function):
    def __init__(self) -> None:
        super().__init__(F.softmax, axis=-3)


class GELU(Function):
    def __init__(self, approximate: bool = True) -> None:
        super().__init__(F.gelu, approximate="tanh" if approximate else "none")


class RReLU(Cell):
    """Draws its slopes whether or not it is training."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower, self.upper = lower, _checks.at_least(upper, "RReLU: upper", lower)

    def construct(self, x: Any) -> Any:
        return F.rrelu(x, self.lower, self.upper, True)


class PReLU(Cell):
    def __init__(self, channel: int = 1, w: Any = 0.25) -> None:
        super().__init__()
        slopes = Tensor(w, float32) if isinstance(w, list) else w
        self.w = new_parameter(slopes, channel, float32, "a")

    def construct(self, x: Any) -> Any:
        return F.prelu(x, self.w.to(x.dtype))


_NAMED = (
    *(ReLU, ReLU6, LeakyReLU, PReLU, ELU, GELU, SiLU, Mish, HSwish, HShrink, SoftShrink),
    *(Tanh, Tanhshrink, Hardtanh, Sigmoid, LogSigmoid, HSigmoid, Softsign),
    *(Softmax, Softmin, LogSoftmax, Softmax2d),
)
_BY_NAME: dict[str, type[Cell]] = {kind.__name__.lower(): kind for kind in _NAMED}
_BY_NAME["fast_gelu"] = FastGelu


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    if name is None:
        return None
    if name not in _BY_NAME:
        raise KeyError(f"the activation must be one of {', '.join(_BY_NAME)}, got {name!r}")
    return _BY_NAME[name]()
