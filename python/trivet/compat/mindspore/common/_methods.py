"""The methods of MindSpore's Tensor that PyTorch's lacks, or reads otherwise.

Many have two forms, PyTorch's and an older one, and the arguments tell which is meant.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import trivet
from trivet import _C

from .dtype import pytype_to_dtype

_Base: Any = trivet.Tensor
_OPS = __name__.replace("common._methods", "ops")


def _from_ops(name: str) -> Callable[..., Any]:
    """A function of `ops`, which cannot be imported before Tensor exists."""

    def method(*args: Any, **kwargs: Any) -> Any:
        return getattr(import_module(_OPS), name)(*args, **kwargs)

    return method


def _two_forms(name: str, *older_keywords: str) -> Callable[..., Any]:
    """PyTorch's method, unless a keyword shows that the function of `ops` is meant."""
    newer, older = getattr(_Base, name), _from_ops(name)

    def method(*args: Any, **kwargs: Any) -> Any:
        return (newer if kwargs.keys().isdisjoint(older_keywords) else older)(*args, **kwargs)

    return method


def _extremum(name: str) -> Callable[..., Any]:
    with_indices, values_only = getattr(_Base, name), _from_ops(f"a{name}")

    def method(self: Any, *args: Any, return_indices: bool = False, **kwargs: Any) -> Any:
        names_one_dim = "dim" in kwargs or (bool(args) and isinstance(args[0], int))
        function = with_indices if return_indices or names_one_dim else values_only
        return function(self, *args, **kwargs)

    return method


def _spread(name: str, newer_correction: int) -> Callable[..., Any]:
    """`newer_correction` is the default of the form that has `dim` or `keepdim`."""

    def method(
        self: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False, **kw: Any
    ) -> Any:
        if "dim" in kw or "keepdim" in kw:
            ddof = newer_correction
        return getattr(_C, name)(
            self, **{"dim": axis, "correction": ddof, "keepdim": keepdims} | kw
        )

    return method


def _promoting(operator: Callable[..., Any]) -> Callable[..., Any]:
    """In MindSpore's sums and differences, a tensor without dims has its full say in the dtype.

    And a mask counts as numbers, so that `1 - mask` works.
    """

    def method(self: Any, other: Any, **kwargs: Any) -> Any:
        if isinstance(other, (list, tuple)):
            other = _C.tensor(other, device=self.device)
        if isinstance(other, (int, float)) and self.dtype == _C.bool:
            self = self.to(_C.result_type(self, other))
        elif isinstance(other, _Base) and other.dtype is not self.dtype:
            dtype = _C.promote_types(self.dtype, other.dtype)
            self, other = self.to(dtype), other.to(dtype)
        return operator(self, other, **kwargs)

    return method


def _spread_ints(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes


def _dims_taken(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool):
        return 0
    return item.ndim if getattr(item, "dtype", None) == _C.bool else 1


def _forwards(sizes: tuple[int, ...], key: Any) -> tuple[list[int], tuple[Any, ...]]:
    """The dims that `key` steps through backwards, and the key to use once they are flipped."""
    items = list(key) if isinstance(key, tuple) else [key]
    flipped, dim = [], 0
    for i, item in enumerate(items):
        if isinstance(item, slice) and (item.step or 1) < 0 and dim < len(sizes):
            start, stop, step = item.indices(sizes[dim])
            items[i] = slice(sizes[dim] - 1 - start, sizes[dim] - 1 - stop, -step)
            flipped.append(dim)
        dim += len(sizes) - sum(map(_dims_taken, items)) if item is Ellipsis else _dims_taken(item)
    return flipped, tuple(items)


class Methods(_Base):
    __add__, __sub__ = _promoting(_Base.__add__), _promoting(_Base.__sub__)
    __rsub__ = _promoting(_Base.__rsub__)
    add, sub = _promoting(_Base.add), _promoting(_Base.sub)

    def _not_in_place(self, other: Any) -> Any:
        """Makes `x += y` mean `x = x + y`."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _not_in_place
    __ipow__ = __iand__ = __ior__ = __ixor__ = _not_in_place

    def __getitem__(self, key: Any) -> Any:
        try:
            return _Base.__getitem__(self, key)
        except ValueError:
            flipped, key = _forwards(self.shape, key)
            if not flipped:
                raise
        return _C.flip(self, flipped)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, _Base):
            value = value.to(self.dtype)
        elif not isinstance(value, (int, float, complex)):
            value = _C.tensor(value, dtype=self.dtype, device=self.device)
        flipped, key_if_flipped = _forwards(self.shape, key)
        if flipped:
            mirrored = _C.flip(self, flipped)
            mirrored[key_if_flipped] = value
            self.copy_(_C.flip(mirrored, flipped))
        else:
            _Base.__setitem__(self, key, value)

    # Conversions

    def asnumpy(self) -> Any:
        """Shares the memory of a contiguous CPU tensor. NumPy lacks bfloat16, so gets float32."""
        elements = self.detach().cpu().contiguous()
        return _C.to_numpy(elements.float() if self.dtype == _C.bfloat16 else elements)

    numpy = asnumpy

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.to(pytype_to_dtype(dtype), copy=copy and self.dtype == dtype)

    def type(self, dtype: Any = None) -> Any:
        return str(self.dtype) if dtype is None else self.astype(dtype, copy=False)

    def value(self) -> Any:
        return _C.internal.alias(self)

    def init_data(self, *args: Any, **kwargs: Any) -> Any:
        """Initializers run at once, so there is nothing left to do."""
        return self

    def assign_value(self, value: Any) -> Any:
        _C.internal.set_data(self, value.detach().clone())
        return self

    def copy(self) -> Any:
        return _C.clone(self)

    def new_zeros(self, size: Any, dtype: Any = None) -> Any:
        return _Base.new_zeros(self, size, dtype=dtype)

    def new_ones(self, size: Any, dtype: Any = None) -> Any:
        return _Base.new_ones(self, size, dtype=dtype)

    # Reductions

    max, min = _extremum("max"), _extremum("min")
    std, var = _spread("std", newer_correction=0), _spread("var", newer_correction=1)
    _mean, prod = _two_forms("mean", "axis", "keep_dims"), _two_forms("prod", "axis", "keep_dims")
    all, any = _two_forms("all", "axis", "keep_dims"), _two_forms("any", "axis", "keep_dims")
    argmin = _two_forms("argmin", "axis", "keepdims")

    def mean(self, *args: Any, **kwargs: Any) -> Any:
        if self.is_floating_point() or self.is_complex() or "dtype" in kwargs:
            return self._mean(*args, **kwargs)
        if self.dtype == _C.bool:
            raise RuntimeError("mean: the dtype must be a number's, got Bool; use astype first")
        return self.double()._mean(*args, **kwargs).to(self.dtype)

    def sum(self, *args: Any, initial: Any = None, **kwargs: Any) -> Any:
        if len(args) > 1 and not isinstance(args[1], bool):
            kwargs |= zip(("dtype", "keepdims"), args[1:], strict=False)
            args = args[:1]
        total = _C.sum(self, *args, **kwargs)
        return total if initial is None else total + initial

    def cumsum(self, axis: Any = None, dtype: Any = None, *, dim: Any = None) -> Any:
        if axis is None and dim is None:
            return _C.cumsum(self.ravel(), 0, dtype=dtype)
        return _C.cumsum(self, dim if axis is None else axis, dtype=dtype)

    def count_nonzero(self, *args: Any, **kwargs: Any) -> Any:
        function = _C.count_nonzero if "dim" in kwargs else _from_ops("count_nonzero")
        return function(self, *args, **kwargs)

    def ptp(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self.amax(axis, keepdims) - self.amin(axis, keepdims)

    def argmax_with_value(self, axis: int = 0, keep_dims: bool = False) -> Any:
        return tuple(_C.max(self, axis, keep_dims))

    def argmin_with_value(self, axis: int = 0, keep_dims: bool = False) -> Any:
        return tuple(_C.min(self, axis, keep_dims))

    # Shapes and selections

    def transpose(self, *axes: Any, **dims: int) -> Any:
        if dims or (len(axes) == 2 and isinstance(axes[0], int)):
            return _C.transpose(self, *axes, **dims)
        return _C.permute(self, _spread_ints(axes) or list(reversed(range(self.ndim))))

    def view(self, *shape: Any) -> Any:
        if len(shape) == 1 and isinstance(shape[0], _C.dtype):
            return _Base.view(self, shape[0])
        return _C.reshape(self, _spread_ints(shape))

    def flatten(self, *dims: Any, order: str = "C", **named_dims: int) -> Any:
        if dims and isinstance(dims[0], str):
            order, dims = dims[0], dims[1:]
        if order not in ("C", "F"):
            raise ValueError(f"flatten: order must be 'C' or 'F', got {order!r}")
        return _C.flatten(self if order == "C" else self.transpose(), *dims, **named_dims)

    def squeeze(self, *axes: Any, axis: Any = None, dim: Any = None) -> Any:
        chosen = next((a for a in (axis, dim, *axes[:1]) if a is not None), ())
        return _C.squeeze(self) if chosen == () else _C.squeeze(self, axes if axes[1:] else chosen)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return _C.diagonal(self, offset, axis1, axis2)

    def repeat(self, *repeats: Any, axis: int | None = None) -> Any:
        """With `axis` it has its older meaning, which is NumPy's."""
        if axis is None:
            return _Base.repeat(self, *repeats)
        return _from_ops("repeat_interleave")(self, *repeats, axis)

    def gather(self, *args: Any, **kwargs: Any) -> Any:
        is_older = "input_indices" in kwargs or (bool(args) and isinstance(args[0], _Base))
        return _from_ops("gather" if is_older else "gather_elements")(self, *args, **kwargs)

    def select(self, *args: Any, **kwargs: Any) -> Any:
        is_older = "condition" in kwargs or (bool(args) and isinstance(args[0], _Base))
        return (Methods.where if is_older else _C.select)(self, *args, **kwargs)

    def where(self, condition: Any, y: Any) -> Any:
        return _C.where(condition, self, y)

    def take(self, indices: Any, axis: int | None = None, mode: str = "clip") -> Any:
        source, axis = (self.ravel(), 0) if axis is None else (self, axis)
        size = source.shape[axis]
        if mode not in ("clip", "wrap", "raise"):
            raise ValueError(f"take: mode must be 'clip', 'wrap' or 'raise', got {mode!r}")
        if mode != "raise":
            indices = indices.clamp(0, size - 1) if mode == "clip" else indices % size
        return _from_ops("gather")(source, indices, axis)

    def real(self) -> Any:
        return _C.real(self)

    def imag(self) -> Any:
        return _C.imag(self)

    amax, amin, norm = _from_ops("amax"), _from_ops("amin"), _from_ops("norm")
    sort, argsort, topk = _from_ops("sort"), _from_ops("argsort"), _from_ops("topk")
    dot, equal, round = _from_ops("dot"), _from_ops("equal"), _from_ops("round")
    maximum, minimum = _from_ops("maximum"), _from_ops("minimum")
    expand_dims, reverse = _from_ops("expand_dims"), _from_ops("reverse")
    gather_elements, gather_nd = _from_ops("gather_elements"), _from_ops("gather_nd")
    scatter, unfold, fold = _from_ops("scatter"), _from_ops("unfold"), _from_ops("fold")
    masked_fill, masked_select = _from_ops("masked_fill"), _from_ops("masked_select")
    inv, invert, xdivy = _from_ops("inv"), _from_ops("invert"), _from_ops("xdivy")
    det, inverse, slogdet = _from_ops("det"), _from_ops("inverse"), _from_ops("slogdet")
    matrix_power, multinomial = _from_ops("matrix_power"), _from_ops("multinomial")
    fill, top_k, cholesky = _from_ops("full_like"), _from_ops("top_k"), _from_ops("cholesky")
