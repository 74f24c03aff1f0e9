"""Files that hold a flat dict of tensors and strings: MindSpore's `.ckpt`, and safetensors."""

import json
import math
import os
import struct
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import _C
from .._tensor import Tensor
from ._atomic import replacing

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
_SAFETENSORS_NAMES = {dtype: name for name, dtype in _SAFETENSORS_DTYPES.items()}
_ALIGNMENT = 8
_METADATA = "__metadata__"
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
    """An array of the elements, which shares the memory of a contiguous tensor on the CPU."""
    flat = tensor.cpu().contiguous().as_strided((tensor.numel(),), (1,))
    return _C.to_numpy(flat.view(_C.uint8))


def _checksum_of(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(_bytes_of(tensors[name]), zlib.crc32(name.encode(), crc))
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
        is_right = metadata[_CHECKSUM] == _checksum_of(values)
    for key, text in metadata.items():
        name = key.removeprefix(_TEXT)
        if name != key and (wanted is None or wanted(name)):
            values[name] = text
    return Checkpoint(values, is_right)


def write_safetensors(
    path: Path, values: Mapping[str, Any], checksum: bool = False, framework: str = "pt"
) -> None:
    """`framework` says whose names the tensors have: "pt" or "ms". Loaders ask for it."""
    metadata = {"format": framework}
    tensors = {}
    for name, value in values.items():
        if isinstance(value, str):
            metadata[_TEXT + name] = value
            continue
        if name == _METADATA:
            raise ValueError(f"safetensors keeps the name {name!r} for itself")
        tensors[name] = tensor = value.as_subclass(Tensor).detach()
        if tensor.dtype not in _SAFETENSORS_NAMES:
            raise NotImplementedError(f"safetensors cannot hold {name!r}, which is {tensor.dtype}")
    if checksum:
        metadata[_CHECKSUM] = _checksum_of(tensors)

    # The library needs all tensors on the host at once, and gives a copy of them all or writes the
    # file in its own way. The widest go first, so that each is aligned.
    order = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name))
    header: dict[str, Any] = {_METADATA: metadata}
    end = 0
    for name in order:
        tensor = tensors[name]
        start, end = end, end + tensor.nbytes
        dtype = _SAFETENSORS_NAMES[tensor.dtype]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    with replacing(path) as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in order:
            file.write(_bytes_of(tensors[name]))
