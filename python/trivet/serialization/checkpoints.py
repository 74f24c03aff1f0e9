"""Files that hold a flat dict of tensors and strings: MindSpore's `.ckpt`, and safetensors."""

import math
import os
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import _C
from .._tensor import Tensor
from .atomic import replacing

Path = str | os.PathLike[str]
Filter = Callable[[str], Any] | None

_SAFETENSORS_DTYPES = {
    "BOOL": _C.bool,
    "U8": _C.uint8,
    "U16": _C.uint16,
    "U32": _C.uint32,
    "U64": _C.uint64,
    "I8": _C.int8,
    "I16": _C.int16,
    "I32": _C.int32,
    "I64": _C.int64,
    "F16": _C.float16,
    "BF16": _C.bfloat16,
    "F32": _C.float32,
    "F64": _C.float64,
    "C64": _C.complex64,
}
# Keys of a safetensors file's metadata. The first is MindSpore's; the second goes before the name
# of a string, for which the format has no dtype.
_CHECKSUM = "crc_num"
_TEXT = "text:"


class Checkpoint(NamedTuple):
    values: dict[str, Any]
    checksum_is_right: bool | None  # None if the file has none


def read_checkpoint(path: Path, wanted: Filter = None, device: str = "cpu") -> Checkpoint:
    """Values whose names are not `wanted` cost no memory. On "meta", no tensor does."""
    return Checkpoint(*_C.read_checkpoint(path, wanted, device))


def write_checkpoint(path: Path, values: Mapping[str, Any], checksum: bool = False) -> None:
    _C.write_checkpoint(path, dict(values), checksum)


def _bytes_of(tensor: Tensor) -> Any:
    """An array that shares the memory of a contiguous tensor on the CPU."""
    return _C.to_numpy(tensor.reshape(-1).view(_C.uint8))


def _checksum_of(arrays: Mapping[str, Any]) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name], zlib.crc32(name.encode(), crc))
    return str(crc)


def _safetensors_header(path: Path) -> tuple[dict[str, tuple[Any, Any]], dict[str, str]]:
    """The sizes and the dtype of each tensor, in the order of their bytes, and the metadata."""
    import safetensors

    found, description = _C.identify_file(path)
    if found != "safetensors":
        raise RuntimeError(f"{path} is not a safetensors file: it is {description}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            stored = {name: (each.get_shape(), each.get_dtype()) for name, each in slices.items()}
            metadata = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise RuntimeError(f"{path}: the file is cut short or damaged: {error}") from None
    for name, (sizes, dtype) in stored.items():
        if dtype not in _SAFETENSORS_DTYPES:
            raise NotImplementedError(f"{path}: {name!r}: Trivet has no dtype {dtype}")
        stored[name] = sizes, _SAFETENSORS_DTYPES[dtype]
    return stored, metadata


def read_safetensors(path: Path, wanted: Filter = None, device: str = "cpu") -> Checkpoint:
    """As `read_checkpoint`. The checksum is known only if all tensors are read to the CPU."""
    stored, metadata = _safetensors_header(path)
    lengths = {name: math.prod(sizes) * dtype.itemsize for name, (sizes, dtype) in stored.items()}
    values: dict[str, Any] = {}
    # The library has checked that the tensors fill the end of the file without gaps. It would give
    # them as NumPy's arrays, which cannot be bfloat16.
    with open(path, "rb") as file:
        file.seek(-sum(lengths.values()), os.SEEK_END)
        for name, (sizes, dtype) in stored.items():
            if wanted is not None and not wanted(name):
                file.seek(lengths[name], os.SEEK_CUR)
            elif device == "meta":
                values[name] = _C.empty(sizes, dtype=dtype, device=device)
            else:
                tensor = _C.empty(sizes, dtype=dtype, device="cpu")
                file.readinto(_bytes_of(tensor))
                is_bool = dtype == _C.bool  # kernels count on 0 and 1
                values[name] = (tensor.view(_C.uint8) != 0 if is_bool else tensor).to(device)
    is_right = None
    if _CHECKSUM in metadata and device == "cpu" and len(values) == len(stored):
        is_right = metadata[_CHECKSUM] == _checksum_of({k: _bytes_of(v) for k, v in values.items()})
    for key, text in metadata.items():
        name = key.removeprefix(_TEXT)
        if name != key and (wanted is None or wanted(name)):
            values[name] = text
    return Checkpoint(values, is_right)


def write_safetensors(
    path: Path, values: Mapping[str, Any], checksum: bool = False, framework: str = "pt"
) -> None:
    """`framework` says whose names the tensors have: "pt" or "ms". Loaders ask for it."""
    import safetensors

    metadata = {"format": framework}
    arrays, specs = {}, {}
    for name, value in values.items():
        if isinstance(value, str):
            metadata[_TEXT + name] = value
            continue
        if name == "__metadata__":
            raise ValueError(f"safetensors keeps the name {name!r} for itself")
        tensor = value.as_subclass(Tensor).detach().cpu().contiguous()
        if tensor.dtype not in _SAFETENSORS_DTYPES.values():
            raise NotImplementedError(f"safetensors cannot hold {name!r}, which is {tensor.dtype}")
        arrays[name] = _bytes_of(tensor)  # the spec holds only its address
        specs[name] = safetensors.TensorSpec(
            dtype=str(tensor.dtype).rpartition(".")[2],
            shape=tensor.shape,
            data_ptr=arrays[name].ctypes.data,
            data_len=tensor.nbytes,
        )
    if checksum:
        metadata[_CHECKSUM] = _checksum_of(arrays)
    with replacing(path) as file:
        file.write(safetensors.serialize(specs, metadata))
