"""The part of Tensor that speaks Python's protocols. The ops are inherited from the extension."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from . import _C, _deferred_names, _norm, _out_of_scope, _printing, _selection, _tensor_types
from ._python_ops import method_from
from .utils.hooks import RemovableHandle, add_hook

_Self = TypeVar("_Self", bound="Tensor")

_DLPACK_CPU = (1, 0)


def _as_class(result: Any, cls: type[Tensor]) -> Any:
    if isinstance(result, Tensor) and not isinstance(result, cls):
        return result.as_subclass(cls)
    if isinstance(result, (tuple, list)):
        return type(result)([_as_class(item, cls) for item in result])
    return result


def _is_real_pytorchs(function: Callable[..., Any]) -> bool:
    home = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    return home.partition(".")[0] == "torch"


def _read_data(tensor: Tensor) -> Tensor:
    return _C.internal.data(tensor)


def _write_data(tensor: Tensor, data: Tensor) -> None:
    _C.internal.set_data(tensor, data)


def _map_in_place(function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    if any(x.requires_grad for x in (target, *others)):
        raise RuntimeError("a Python function of each element has no gradient: use detach() first")
    columns = (x.expand_as(target).flatten().tolist() for x in (target, *others))
    return target.copy_(target.new_tensor(list(map(function, *columns))).view(target.shape))


def _copy_storage(storage: _C.UntypedStorage, memo: dict[Any, Any]) -> _C.UntypedStorage:
    """Copies each storage once. The memo keeps the original, so that its identity is not reused."""
    key = (_C.UntypedStorage, storage._cdata)
    if key not in memo:
        memo[key] = storage, storage.clone()
    return memo[key][1]


class Tensor(_C.TensorBase):
    __module__ = "trivet"
    # Above NumPy's, so that `array * tensor` comes here.
    __array_priority__ = 1000

    layout = _C.strided
    is_sparse = is_sparse_csr = is_quantized = is_nested = is_mkldnn = False
    is_ipu = is_maia = is_mtia = is_vulkan = is_xla = False
    data = property(_read_data, _write_data)
    _grad = _C.TensorBase.grad

    istft = method_from("signal._short_time", "istft")
    stft = method_from("signal._short_time", "stft")
    narrow_copy = method_from("_kernel_spellings", "narrow_copy")
    norm = _norm.norm  # type: ignore[assignment]
    nonzero = _selection.nonzero
    unique = _selection.unique
    unique_consecutive = _selection.unique_consecutive

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[builtins.type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Makes the results of ops on a subclass instances of it."""
        if any(not issubclass(cls, other) for other in types):
            return NotImplemented
        if cls is Tensor and _is_real_pytorchs(func):  # it would come back here without end
            raise TypeError(
                f"PyTorch's {func.__name__} was given a Trivet tensor: convert it with "
                "torch.from_dlpack, or start the program with `trivet run`"
            )
        with _C.DisableTorchFunctionSubclass():
            return _as_class(func(*args, **(kwargs or {})), cls)

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """`hook` sees this tensor's gradient, and may return another to use instead."""
        return add_hook(_C.gradient_hooks(self), hook)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """`hook` sees this leaf after its `.grad` has been updated."""
        return add_hook(_C.accumulation_hooks(self), hook)

    def new(self, *args: Any, device: Any = None) -> Tensor:
        return _C.legacy_tensor(args, self.dtype, self.device if device is None else device)

    def new_tensor(
        self, data: Any, dtype: Any = None, device: Any = None, **options: Any
    ) -> Tensor:
        device = self.device if device is None else device
        return _C.tensor(data, dtype=dtype or self.dtype, device=device, **options)

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """The name of the legacy type, or this tensor converted to a dtype or a legacy type."""
        if dtype is None:
            return _tensor_types.type_name(self.dtype, self.device.type)
        if isinstance(dtype, _C.dtype):
            return self.to(dtype)
        wanted = _tensor_types.find_type(dtype)
        stays = wanted.device_type == self.device.type
        return self.to(self.device if stays else wanted.device_type, wanted.dtype)

    def storage(self) -> Any:
        from .storage import TypedStorage

        return TypedStorage(wrap_storage=self.untyped_storage(), dtype=self.dtype)

    def set_(
        self,
        source: Any = None,
        storage_offset: int = 0,
        size: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
    ) -> Tensor:
        """Makes this a view of a storage, or of another tensor's."""
        if source is None:
            source = self.new_empty(0)
        elif not isinstance(source, Tensor):
            source = source.untyped()._as_tensor(self.dtype)
        if size is not None:
            stride = stride or _C.empty(size, device="meta").stride()
            source = source.as_strided(size, stride, source.storage_offset() + storage_offset)
        return super().set_(source)

    def npu(self, device: Any = None, non_blocking: bool = False, **options: Any) -> Tensor:
        if device is None or isinstance(device, builtins.int):
            device = _C.device("npu", device)
        return self.to(device, non_blocking=non_blocking, **options)

    @property
    def is_npu(self) -> bool:
        return self.device.type == "npu"

    def chalf(self, **options: Any) -> Tensor:
        return self.to(_out_of_scope.chalf, **options)

    def to_dense(self, dtype: Any = None, *, masked_grad: bool | None = None) -> Tensor:
        return self.to(dtype=dtype)

    def dense_dim(self) -> builtins.int:
        return self.ndim

    def sparse_dim(self) -> builtins.int:
        return 0

    def dim_order(self) -> tuple[builtins.int, ...]:
        """The dims from the outermost in memory to the innermost."""
        if self.is_contiguous():
            return tuple(range(self.ndim))
        strides = _C.empty_like(self, device="meta").stride()
        return tuple(
            sorted(range(self.ndim), key=lambda dim: (-strides[dim], self.shape[dim] == 1))
        )

    def apply_(self, callable: Callable[[Any], Any]) -> Tensor:
        """Replaces each element by what a Python function makes of it."""
        return _map_in_place(callable, self)

    def map_(self, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
        return _map_in_place(callable, self, tensor)

    def map2_(self, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
        return _map_in_place(callable, self, x, y)

    def resize(self, *sizes: Any) -> Tensor:
        """The old spelling of `reshape`. Unlike `resize_`, it keeps the number of elements."""
        return self.reshape(*sizes)

    def resize_as(self, tensor: Tensor) -> Tensor:
        return self.reshape(tensor.shape)

    def _is_view(self) -> bool:
        return self._base is not None

    def __div__(self, other: Any) -> Tensor:
        return self.__truediv__(other)

    def __rdiv__(self, other: Any) -> Tensor:
        return self.__rtruediv__(other)

    def record_stream(self, stream: Any) -> None:
        """A device has one queue, so memory is never reused ahead of a call that needs it."""

    def pin_memory(self, device: Any = None) -> Tensor:
        """Host memory is of one kind, so there is nothing to move."""
        return self

    def is_pinned(self, device: Any = None) -> bool:
        return False

    def share_memory_(self: _Self) -> _Self:
        from .multiprocessing.reductions import share_memory

        share_memory(self)
        return self

    def numpy(self, *, force: bool = False) -> Any:
        """An array that shares this tensor's memory."""
        return _C.to_numpy(self.detach().cpu() if force else self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False
    ) -> Tensor:
        return _C.from_numpy(array.astype("uint8") if array.dtype == bool else array)

    def __dlpack__(self, *, stream: Any = None, copy: bool | None = None, **options: Any) -> Any:
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        return _C.dlpack_exporter(self.clone() if copy else self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        if not self.is_cpu:
            raise ValueError(f"only CPU tensors can be exported, got {self.device}")
        return _DLPACK_CPU

    def __repr__(self, *, tensor_contents: str | None = None) -> str:
        cls = type(self)
        is_plain = cls is Tensor or cls.__module__ == "trivet.nn.parameter"
        return _printing.represent(self, "tensor" if is_plain else cls.__name__, tensor_contents)

    def __format__(self, format_spec: str) -> str:
        if self.ndim == 0 and not self.is_meta and (format_spec or type(self) is Tensor):
            return format(self.item(), format_spec)
        return object.__format__(self, format_spec)

    def __complex__(self) -> complex:
        return complex(self.item())

    def __iter__(self) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind(0))

    def __reversed__(self) -> Any:
        return self.flip(0) if self.ndim > 0 else self

    def __contains__(self, element: Any) -> bool:
        found = self == element
        if not isinstance(found, Tensor):
            raise RuntimeError(f"a tensor holds only numbers, got {type(element)}")
        return bool(found.any())

    def __deepcopy__(self: _Self, memo: dict[Any, Any]) -> _Self:
        from copy import deepcopy

        if not self.is_leaf:
            raise RuntimeError("only leaf tensors can be deep-copied; use clone() for the others")
        elements = _copy_storage(self.untyped_storage(), memo)._as_tensor(self.dtype)
        elements = elements.as_strided(self.shape, self.stride(), self.storage_offset())
        memo[id(self)] = copy = self._make_subclass(type(self), elements, self.requires_grad)
        copy.grad = deepcopy(self.grad, memo)
        copy.__dict__.update(deepcopy(self.__dict__, memo))
        return copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        from ._utils import _reduce_tensor

        return _reduce_tensor(self, protocol)


for _name in _deferred_names.LINALG_METHODS:
    setattr(Tensor, _name, method_from("linalg._top_level", _name))
for _name in _out_of_scope.METHODS:
    if not hasattr(Tensor, _name):
        setattr(Tensor, _name, _out_of_scope.AbsentMethod(_name))
_C.set_tensor_class(Tensor)

from . import autograd  # noqa: E402  (it needs Tensor)
