"""Named tensors that a cell owns and an optimizer updates."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import trivet

from .tensor import Tensor


class Parameter(Tensor):
    """Its `requires_grad` only says that it is trainable: ops are taped inside `grad` alone."""

    requires_grad = True

    def __new__(cls, default_input: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, default_input)

    def __init__(
        self, default_input: Any, name: str | None = None, requires_grad: bool = True
    ) -> None:
        self.name = "Parameter" if name is None else name
        self.requires_grad = requires_grad

    def set_data(self, data: Any, slice_shape: bool = False) -> Parameter:
        with trivet.no_grad():
            self.copy_(data if isinstance(data, trivet.Tensor) else Tensor(data))
        return self

    def clone(self, init: Any = "same") -> Parameter:  # type: ignore[override]
        data = self if init == "same" else Tensor(shape=self.shape, dtype=self.dtype, init=init)
        return Parameter(data, self.name, self.requires_grad)


class ParameterTuple(tuple[Parameter, ...]):
    def __new__(cls, iterable: Iterable[Parameter]) -> ParameterTuple:
        return super().__new__(cls, iterable)

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        copies = ParameterTuple(parameter.clone(init) for parameter in self)
        for copy in copies:
            copy.name = f"{prefix}.{copy.name}"
        return copies
