"""MindSpore's Tensor: a subclass of Trivet's, and the class of every result computed from one."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from .dtype import _RENAMED, Type, pytype_to_dtype

_shape_of = vars(_C.TensorBase)["shape"].__get__
_dtype_of = vars(_C.TensorBase)["dtype"].__get__


class Tensor(trivet.Tensor):
    __torch_function__ = _C._disabled_torch_function_impl

    def __new__(
        cls, input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
    ) -> Any:
        dtype = None if dtype is None else pytype_to_dtype(dtype)
        if init is not None:
            from .initializer import initializer  # type: ignore[import-not-found,unused-ignore]

            input_data = initializer(init, shape, dtype)
        if isinstance(input_data, trivet.Tensor):
            elements = input_data.detach().to(dtype or input_data.dtype, copy=True)
        else:
            elements = _C.tensor(input_data, dtype=dtype)
        return cls._make_subclass(cls, elements)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(_shape_of(self))

    @property
    def dtype(self) -> Type:  # type: ignore[override]
        return _RENAMED[_dtype_of(self)]

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.numel()

    def asnumpy(self) -> Any:
        return _C.to_numpy(self.detach().cpu())

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.to(pytype_to_dtype(dtype))


_C.propagate_tensor_class(Tensor)


def adopt(fresh: trivet.Tensor) -> Any:
    """Gives MindSpore's class to a tensor that nobody else holds, such as a factory's result."""
    fresh.__class__ = Tensor
    return fresh


def tensor(input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None) -> Any:
    return Tensor(input_data, dtype, shape, init)


def from_numpy(array: Any) -> Tensor:
    return adopt(_C.from_numpy(array))


def is_tensor(obj: object) -> bool:
    return isinstance(obj, trivet.Tensor)
