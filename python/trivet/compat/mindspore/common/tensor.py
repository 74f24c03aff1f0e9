"""MindSpore's Tensor: a subclass of Trivet's, and the class of every result computed from one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import trivet
from trivet import _C

from ._methods import Methods
from ._printing import represent
from .dtype import _RENAMED, Type, pytype_to_dtype

_shape_of = vars(_C.TensorBase)["shape"].__get__
_dtype_of = vars(_C.TensorBase)["dtype"].__get__


def _first_item(data: Any) -> Any:
    while isinstance(data, (list, tuple)) and data:
        data = data[0]
    return data


def _elements(data: Any, dtype: Type | None) -> trivet.Tensor:
    if isinstance(data, trivet.Tensor):
        return data.detach().to(dtype or data.dtype)
    if isinstance(data, complex):
        dtype = dtype or _RENAMED[_C.complex128]
    elif isinstance(data, (list, tuple)) and hasattr(_first_item(data), "dtype"):
        import numpy

        # A sequence takes the dtypes of Python's numbers, even if it holds arrays or tensors.
        data = numpy.array(data)
        dtype = dtype or _RENAMED.get({"f": _C.float32, "i": _C.int64}.get(data.dtype.kind))  # type: ignore[arg-type]
    if _C.is_ndarray(data) and any(stride < 0 for stride in data.strides):
        data = data.copy()
    if not isinstance(data, (int, float, complex, list, tuple)) and not hasattr(data, "dtype"):
        raise TypeError(
            "a Tensor is made from numbers, sequences of them, an array or a tensor, got "
            + type(data).__name__
        )
    return _C.tensor(data, dtype=dtype)


class Tensor(Methods):
    __torch_function__ = _C._disabled_torch_function_impl
    has_init, init = False, None  # an initializer runs at once

    def __new__(
        cls,
        input_data: Any = None,
        dtype: Any = None,
        shape: Any = None,
        init: Any = None,
        const_arg: bool = False,
        device: str | None = None,
    ) -> Any:
        dtype = None if dtype is None else pytype_to_dtype(dtype)
        if init is not None:
            from .initializer import initializer

            input_data = initializer(init, shape, dtype)
        elif input_data is None and shape is not None:
            # It describes an input to `jit` or `export`, and None or -1 is a size that varies.
            sizes = [1 if size in (None, -1) else size for size in shape]
            placeholder = cls._make_subclass(cls, _C.zeros(sizes, dtype=dtype))
            placeholder._varying_dims = [i for i, size in enumerate(shape) if size in (None, -1)]
            return placeholder
        elements = _elements(input_data, dtype)
        return cls._make_subclass(cls, elements if device is None else _moved(elements, device))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_shape_of(self))

    @property
    def dtype(self) -> Type:
        return _RENAMED[_dtype_of(self)]

    @property
    def size(self) -> int:
        return self.numel()

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride * self.itemsize for stride in self.stride())

    @staticmethod
    def from_numpy(array: Any) -> Tensor:
        """Shares the array's memory, if it is contiguous and the context's device is the CPU."""
        shared = _C.from_numpy(array if array.flags.c_contiguous else array.copy())
        return adopt(shared.to(_C.get_default_device()))

    def move_to(self, to: str, blocking: bool = True) -> Any:
        return _moved(self, to)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}: Trivet lacks it")

    def __str__(self) -> str:
        return str(self.asnumpy())

    def __repr__(self) -> str:
        return represent(self)

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec else str(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.asnumpy(), self.dtype), vars(self) or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        from copy import deepcopy

        memo[id(self)] = copy = self._make_subclass(type(self), self.detach().clone())
        vars(copy).update(deepcopy(vars(self), memo))
        return copy


_C.propagate_tensor_class(Tensor)
tensor, from_numpy = Tensor, Tensor.from_numpy


def _moved(elements: trivet.Tensor, target: str) -> trivet.Tensor:
    from ..context import _device_named

    return elements.to(_device_named(target))


def adopt(fresh: trivet.Tensor) -> Any:
    """Gives MindSpore's class to a tensor that nobody else holds, such as a factory's result."""
    fresh.__class__ = Tensor
    return fresh


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to the tensors in it, through tuples, lists and dicts."""
    if isinstance(value, trivet.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if not isinstance(value, (tuple, list)):
        return value
    items = [map_tensors(function, item) for item in value]
    if hasattr(value, "_make"):
        return value._make(items)
    return items if isinstance(value, list) else tuple(items)


def tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    map_tensors(found.append, value)
    return found


def through_plain_tensors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adapts a function of Trivet's that is written in Python, and so needs PyTorch's methods."""

    def adapted(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = map_tensors(lambda x: x.as_subclass(trivet.Tensor), (args, kwargs))
        return map_tensors(lambda x: x.as_subclass(Tensor), function(*args, **kwargs))

    return adapted


def is_tensor(obj: object) -> bool:
    return isinstance(obj, trivet.Tensor)
