"""The legacy types, such as FloatTensor, each of which stands for a dtype on a kind of device."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    from ._tensor import Tensor

_DTYPES = {
    "BoolTensor": _C.bool,
    "ByteTensor": _C.uint8,
    "UInt16Tensor": _C.uint16,
    "UInt32Tensor": _C.uint32,
    "UInt64Tensor": _C.uint64,
    "CharTensor": _C.int8,
    "ShortTensor": _C.int16,
    "IntTensor": _C.int32,
    "LongTensor": _C.int64,
    "HalfTensor": _C.float16,
    "BFloat16Tensor": _C.bfloat16,
    "FloatTensor": _C.float32,
    "DoubleTensor": _C.float64,
    "ComplexFloatTensor": _C.complex64,
    "ComplexDoubleTensor": _C.complex128,
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def type_name(dtype: _C.dtype, device_type: str) -> str:
    return ".".join(["torch", *[device_type] * (device_type != "cpu"), _NAMES[dtype]])


class tensortype(type):
    dtype: _C.dtype
    device_type: str
    layout = _C.strided
    is_sparse = False

    @property
    def is_cuda(cls) -> bool:
        return cls.device_type == "cuda"

    def __call__(cls, *args: Any, device: Any = None) -> Tensor:
        return _C.legacy_tensor(args, cls.dtype, cls.device_type if device is None else device)

    def __instancecheck__(cls, instance: Any) -> bool:
        if not isinstance(instance, _C.TensorBase) or instance.dtype is not cls.dtype:
            return False
        try:
            return instance.device.type == _C.resolve_device(cls.device_type).type
        except RuntimeError:  # no such device, so no tensor is on it
            return False

    def __repr__(cls) -> str:
        return f"<class '{type_name(cls.dtype, cls.device_type)}'>"


@cache
def legacy_type(name: str, device_type: str, /) -> tensortype:
    module = "trivet" if device_type == "cpu" else f"trivet.{device_type}"
    members = {"__module__": module, "dtype": _DTYPES[name], "device_type": device_type}
    return tensortype(name, (), members)


def find_type(spec: Any) -> tensortype:
    """From a legacy type, `Tensor`, or a name such as "torch.cuda.FloatTensor"."""
    if isinstance(spec, tensortype):
        return spec
    if spec == "torch.Tensor" or (isinstance(spec, type) and issubclass(spec, _C.TensorBase)):
        return legacy_type(_NAMES[_C.get_default_dtype()], _C.get_default_device().type)
    if not isinstance(spec, str):
        raise TypeError(f"expected a tensor type or its name, got {spec!r}")
    match spec.split("."):
        case ["torch" | "trivet", name] if name in _DTYPES:
            return legacy_type(name, "cpu")
        case ["torch" | "trivet", device_type, name] if name in _DTYPES:
            return legacy_type(name, device_type)
    raise ValueError(f"invalid type: {spec!r}")


def set_default_tensor_type(t: Any, /) -> None:
    wanted = find_type(t)
    device = _C.resolve_device(wanted.device_type)
    _C.set_default_dtype(wanted.dtype)
    _C.set_default_device(device)


BoolTensor = legacy_type("BoolTensor", "cpu")
ByteTensor = legacy_type("ByteTensor", "cpu")
CharTensor = legacy_type("CharTensor", "cpu")
ShortTensor = legacy_type("ShortTensor", "cpu")
IntTensor = legacy_type("IntTensor", "cpu")
LongTensor = legacy_type("LongTensor", "cpu")
HalfTensor = legacy_type("HalfTensor", "cpu")
BFloat16Tensor = legacy_type("BFloat16Tensor", "cpu")
FloatTensor = legacy_type("FloatTensor", "cpu")
DoubleTensor = legacy_type("DoubleTensor", "cpu")
