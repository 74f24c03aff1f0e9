"""Named tensors that a cell owns and an optimizer updates."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import trivet

from .tensor import Tensor

DEFAULT_NAME = "Parameter"


class Parameter(Tensor):
    """Holds a copy of `default_input`. The options for parallel training change nothing."""

    def __new__(cls, default_input: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(default_input, trivet.Tensor):
            return cls._make_subclass(cls, default_input.detach().clone())
        return super().__new__(
            cls, default_input, trivet.int32 if type(default_input) is int else None
        )

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        self.name = DEFAULT_NAME if name is None else name
        self.requires_grad = requires_grad
        self.layerwise_parallel, self.parallel_optimizer = layerwise_parallel, parallel_optimizer

    @property
    def requires_grad(self) -> bool:
        """Whether it is trainable. The tape follows it only while `grad` differentiates by it."""
        return self._is_trainable

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if not isinstance(value, bool):
            raise TypeError(f"requires_grad must be a bool, got {type(value).__name__}")
        self._is_trainable = value

    def requires_grad_(self, requires_grad: bool = True) -> Parameter:
        self.requires_grad = requires_grad
        return self

    def set_data(self, data: Any, slice_shape: bool = False) -> Parameter:
        """Takes the values and keeps the dtype. With `slice_shape`, the shape may change."""
        if not isinstance(data, trivet.Tensor):
            data = Tensor(data)
        if data.shape == self.shape or data.ndim == 0:
            self.detach().copy_(data.detach())
        elif slice_shape:
            self.assign_value(data.to(self.device, self.dtype))
        else:
            raise ValueError(
                f"set_data: {self.name} has the shape {self.shape}, got {tuple(data.shape)}"
            )
        return self

    def set_dtype(self, dtype: Any) -> Parameter:
        return self.assign_value(self.astype(dtype, copy=False))

    def clone(self, init: Any = "same") -> Parameter:
        keeps_values = isinstance(init, str) and init == "same"
        data = self if keeps_values else Tensor(shape=self.shape, dtype=self.dtype, init=init)
        return Parameter(data.to(self.device), self.name, self.requires_grad)

    copy = clone

    def __setitem__(self, key: Any, value: Any) -> None:
        with trivet.no_grad():
            super().__setitem__(key, value)

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.value(),), vars(self)


class ParameterTuple(tuple[Parameter, ...]):
    def __new__(cls, iterable: Iterable[Parameter]) -> ParameterTuple:
        parameters = super().__new__(cls, iterable)
        by_name: dict[str, Parameter] = {}
        for item in parameters:
            if not isinstance(item, Parameter):
                if isinstance(item, trivet.nn.Parameter):
                    continue  # MindTorch's have no names
                raise TypeError(f"a ParameterTuple holds Parameters, got {type(item).__name__}")
            if item.name != DEFAULT_NAME and by_name.setdefault(item.name, item) is not item:
                raise ValueError(f"two parameters of a ParameterTuple are named {item.name!r}")
        return parameters

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        copies = [parameter.clone(init) for parameter in self]
        for copy in copies:
            copy.name = f"{prefix}.{copy.name}"
        return super().__new__(ParameterTuple, copies)
