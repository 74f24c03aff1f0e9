"""The name that tensors with gradients had in early PyTorch."""

from typing import Any

from .._tensor import Tensor


class _VariableType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)

    def __call__(cls, data: Any = None, requires_grad: bool = False, volatile: bool = False) -> Any:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        return Tensor._make_subclass(Tensor, Tensor() if data is None else data, requires_grad)


class Variable(metaclass=_VariableType):
    """`Variable(x)` is a new leaf that shares x's elements. Every tensor is an instance."""
