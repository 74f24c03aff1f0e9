"""How a tensor is taken apart for pickling and put together again, and how tensors are packed.

The `_rebuild` functions have the names and parameters that PyTorch's files call them by.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import trivet

from . import Tensor
from .storage import _CLASS_OF_DTYPE, TypedStorage

Reduction = tuple[Callable[..., Any], tuple[Any, ...]]
Sizes = Sequence[int]


def _reduce_tensor(tensor: Tensor, protocol: object = None) -> Reduction:
    state = _state_of(tensor)
    if isinstance(tensor, trivet.nn.Parameter):
        parts = (tensor.data, tensor.requires_grad, _no_hooks())
        if state:
            return _rebuild_parameter_with_state, (*parts, state)
        return _rebuild_parameter, parts
    rebuild, arguments = _reduce_elements(tensor)
    if state or type(tensor) is not Tensor:
        return _rebuild_from_type_v2, (rebuild, type(tensor), arguments, state)
    return rebuild, arguments


def _reduce_elements(tensor: Tensor) -> Reduction:
    dtype, sizes, strides = tensor.dtype, tuple(tensor.shape), tensor.stride()
    if tensor.is_meta:
        return _rebuild_meta_tensor_no_storage, (dtype, sizes, strides, tensor.requires_grad)
    view = (tensor.storage_offset(), sizes, strides, tensor.requires_grad, _no_hooks())
    untyped = tensor.untyped_storage()
    if dtype in _CLASS_OF_DTYPE:
        return _rebuild_tensor_v2, (TypedStorage(wrap_storage=untyped, dtype=dtype), *view)
    return _rebuild_tensor_v3, (
        TypedStorage(wrap_storage=untyped, dtype=trivet.uint8),
        *view,
        dtype,
    )


def _no_hooks() -> OrderedDict[int, Any]:
    """Hooks are never saved, but the format has a place for them."""
    return OrderedDict()


def _state_of(tensor: Tensor) -> Any:
    if getstate := getattr(tensor, "__getstate__", None):
        return getstate()
    return vars(tensor) or None


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    if setstate := getattr(type(tensor), "__setstate__", None):
        setstate(tensor, state)
    else:
        _set_attributes(tensor, state)
    return tensor


def _set_attributes(tensor: Tensor, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    vars(tensor).update(attributes or {})
    for name, value in (slots or {}).items():
        setattr(tensor, name, value)


def _rebuild_tensor(
    storage: TypedStorage, storage_offset: int, size: Sizes, stride: Sizes
) -> Tensor:
    # as_strided refuses what does not lie inside the storage, and `.data` is a view of nothing.
    return storage._as_tensor().as_strided(size, stride, storage_offset).data


def _rebuild_tensor_v2(
    storage: TypedStorage,
    storage_offset: int,
    size: Sizes,
    stride: Sizes,
    requires_grad: bool,
    backward_hooks: object,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    # PyTorch puts these two off, and saves the fact along with the unchanged elements.
    for name, op in (("conj", trivet.conj), ("neg", trivet.neg)):
        if metadata and metadata.get(name):
            storage = op(storage._as_tensor()).storage()
    return _rebuild_tensor(storage, storage_offset, size, stride).requires_grad_(requires_grad)


def _rebuild_tensor_v3(
    storage: TypedStorage,
    storage_offset: int,
    size: Sizes,
    stride: Sizes,
    requires_grad: bool,
    backward_hooks: object,
    dtype: trivet.dtype,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    typed = TypedStorage(wrap_storage=storage.untyped(), dtype=dtype)
    return _rebuild_tensor_v2(
        typed, storage_offset, size, stride, requires_grad, backward_hooks, metadata
    )


def _rebuild_meta_tensor_no_storage(
    dtype: trivet.dtype, size: Sizes, stride: Sizes, requires_grad: bool
) -> Tensor:
    return trivet.empty_strided(size, stride, dtype=dtype, device="meta").requires_grad_(
        requires_grad
    )


def _rebuild_parameter(data: Tensor, requires_grad: bool, backward_hooks: object) -> Tensor:
    return trivet.nn.Parameter(data, requires_grad)


def _rebuild_parameter_with_state(
    data: Tensor, requires_grad: bool, backward_hooks: object, state: Any
) -> Tensor:
    return _with_state(_rebuild_parameter(data, requires_grad, backward_hooks), state)


def _rebuild_from_type_v2(
    func: Callable[..., Tensor], new_type: type[Tensor], args: tuple[Any, ...], state: Any
) -> Tensor:
    if func not in (_rebuild_tensor_v2, _rebuild_tensor_v3, _rebuild_meta_tensor_no_storage):
        raise RuntimeError(f"expected a function that rebuilds a tensor, got {func!r}")
    tensor = func(*args)
    if new_type is not Tensor:
        tensor = Tensor._make_subclass(new_type, tensor, tensor.requires_grad)
    return _with_state(tensor, state)


def _flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    """The elements of all the tensors in one dimension."""
    flat = [tensor.contiguous().view(-1) for tensor in tensors]
    return flat[0] if len(flat) == 1 else trivet.cat(flat)


def _unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Views of `flat`, each with the shape of one of the tensors."""
    views, start = [], 0
    for tensor in tensors:
        views.append(flat.narrow(0, start, tensor.numel()).view(tensor.shape))
        start += tensor.numel()
    return tuple(views)
