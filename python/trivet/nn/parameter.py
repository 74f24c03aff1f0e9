"""Tensors that a module registers when they are assigned to one of its attributes."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C, Tensor


class _Marked(type(Tensor)):  # type: ignore[misc]
    """Lets a tensor of any class count as an instance by carrying the attribute named `_mark`."""

    def __instancecheck__(cls, instance: object) -> bool:
        if super().__instancecheck__(instance):
            return True
        mark = vars(cls).get("_mark")
        return mark is not None and isinstance(instance, Tensor) and hasattr(instance, mark)


class Parameter(Tensor, metaclass=_Marked):
    """A trainable leaf that shares the elements of `data`. Ops on it return plain tensors."""

    _mark = "_is_param"
    __torch_function__ = _C._disabled_torch_function_impl

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        if data is None:
            data = trivet.empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"a Parameter is made from a tensor, got {type(data).__name__}")
        if type(data) is Tensor or issubclass(type(data), Parameter):
            return Tensor._make_subclass(cls, data, requires_grad)
        # Another subclass of Tensor keeps its class, and so its behaviour.
        marked: Any = data.detach().requires_grad_(requires_grad)
        marked._is_param = True
        return marked

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if id(self) not in memo:
            memo[id(self)] = type(self)(self.data.clone(), self.requires_grad)
        return memo[id(self)]

    def __setstate__(self, state: Any) -> None:
        from trivet._utils import _set_attributes

        if isinstance(state, tuple) and len(state) == 5:  # from before PyTorch 0.4
            data, _gradient, _hooks, requires_grad, _is_volatile = state
            self.data = data
            self.requires_grad_(requires_grad)
        else:
            _set_attributes(self, state)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor, metaclass=_Marked):
    """Marks `data` as state that is not trained, such as a running mean."""

    _mark = "_is_buffer"
    __torch_function__ = _C._disabled_torch_function_impl
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        if data is None:
            data = trivet.empty(0)
        marked: Any = data.detach().requires_grad_(data.requires_grad)
        marked._is_buffer = True
        marked.persistent = persistent
        return marked


class UninitializedTensorMixin:
    """A placeholder in a lazy module, until the first input tells its sizes."""

    cls_to_become: type
    data: Any

    def materialize(self, shape: Any, device: Any = None, dtype: Any = None) -> None:
        device = self.data.device if device is None else device
        self.data = trivet.empty(shape, device=device, dtype=dtype or self.data.dtype)
        self.__class__ = self.cls_to_become

    def _unknown_shape(self) -> Any:
        raise RuntimeError("a lazy module's tensors have no shape until it has seen an input")

    shape: Any = property(_unknown_shape)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        is_attribute = hasattr(Tensor, name) and not callable(getattr(Tensor, name))
        if not is_attribute and name not in _NEEDS_NO_ELEMENTS:
            raise ValueError(
                f"{name}: a lazy module's tensors are unset until it has seen an input"
            )
        with _C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        constructor, arguments = self.__reduce_ex__(2)
        return memo.setdefault(id(self), constructor(*arguments))

    def __reduce_ex__(self, protocol: Any) -> Any:
        blank: Any = self
        return type(self), (blank.requires_grad, blank.device, blank.dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


_NEEDS_NO_ELEMENTS = frozenset(
    {"__hash__", "set_data", "size", "is_complex", "is_floating_point", "requires_grad_"}
    | {"to", "cpu", "cuda", "half", "bfloat16", "float", "double"}
)


class UninitializedParameter(UninitializedTensorMixin, Parameter):  # type: ignore[misc]
    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Any:
        return Tensor._make_subclass(
            cls, trivet.empty(0, device=device, dtype=dtype), requires_grad
        )


class UninitializedBuffer(UninitializedTensorMixin, Tensor):  # type: ignore[misc]
    cls_to_become = Tensor

    def __new__(cls, requires_grad: bool = False, device: Any = None, dtype: Any = None) -> Any:
        return Tensor._make_subclass(
            cls, trivet.empty(0, device=device, dtype=dtype), requires_grad
        )


def is_lazy(param: object) -> bool:
    return isinstance(param, UninitializedTensorMixin)
