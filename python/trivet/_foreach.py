"""`_foreach_f`: the op `f` on each tensor of a list. In graph mode a chain of them fuses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import _C
from ._tensor import Tensor

Tensors = Sequence[Tensor]

# The methods that are looped over as they are, and their in-place forms.
_METHODS = """
    abs acos add asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1 floor frac lerp
    lgamma log log10 log1p log2 mul neg reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan
    tanh trunc
"""


def _rows(tensors: Tensors, *others: Any) -> list[tuple[Any, ...]]:
    """Each of `others` is a list with an item for each tensor, or one value for all."""
    columns = [x if isinstance(x, (list, tuple)) else [x] * len(tensors) for x in others]
    lengths = [len(column) for column in (tensors, *columns)]
    if len(set(lengths)) > 1 or not tensors:
        raise RuntimeError(f"the lists must have one length, above zero, got {lengths}")
    return list(zip(tensors, *columns, strict=True))


def _looped(method: str) -> Callable[..., Any]:
    def each(self: Tensors, *others: Any, **options: Any) -> Any:
        others += tuple(options.pop(name) for name in list(options) if name in _OPERAND_NAMES)
        results = tuple(getattr(x, method)(*rest, **options) for x, *rest in _rows(self, *others))
        return self if method.endswith("_") else results

    return each


def _scaled(method: str) -> Callable[..., Any]:
    def each(
        self: Tensors, tensor1: Tensors, tensor2: Tensors, value: Any = 1, *, scalars: Any = None
    ) -> Any:
        value = value if scalars is None else scalars
        rows = _rows(self, tensor1, tensor2, value.tolist() if isinstance(value, Tensor) else value)
        results = tuple(getattr(x, method)(a, b, value=scale) for x, a, b, scale in rows)
        return self if method.endswith("_") else results

    return each


def _foreach_pow(self: Any, exponent: Any) -> tuple[Tensor, ...]:
    if isinstance(self, (list, tuple)):
        return tuple(_C.pow(x, power) for x, power in _rows(self, exponent))
    return tuple(_C.pow(self, power) for (power,) in _rows(exponent))


def _foreach_norm(self: Tensors, ord: float = 2, dtype: Any = None) -> tuple[Tensor, ...]:
    from .linalg import vector_norm

    return tuple(vector_norm(x, ord, dtype=dtype) for (x,) in _rows(self))


def _foreach_powsum(self: Tensors, ord: float = 2, dtype: Any = None) -> tuple[Tensor, ...]:
    return tuple((x.to(dtype or x.dtype).abs() ** ord).sum() for (x,) in _rows(self))


_OPERAND_NAMES = {"other", "scalar", "scalars", "tensors1", "weight", "weights", "exponent", "src"}
_SYNONYMS = {"maximum": "clamp_min", "minimum": "clamp_max"}
_FUNCTIONS = {
    **{name + end: _looped(name + end) for name in _METHODS.split() for end in ("", "_")},
    **{name + end: _looped(same + end) for name, same in _SYNONYMS.items() for end in ("", "_")},
    **{name: _scaled(name) for name in ("addcdiv", "addcdiv_", "addcmul", "addcmul_")},
    **{name: _looped(name) for name in ("clone", "copy_", "max", "mm", "pow_", "zero_")},
}
for _name, _function in _FUNCTIONS.items():
    _function.__name__ = _function.__qualname__ = f"_foreach_{_name}"
    globals()[_function.__name__] = _function
