"""The ops behind `torchvision.io`, on Pillow, which torchvision requires."""

import io
from pathlib import Path
from typing import Any

import numpy
from PIL import Image, ImageOps, ImageSequence

import trivet
from trivet import Tensor

__all__ = [
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_webp",
    "encode_jpeg",
    "encode_png",
    "read_file",
    "write_file",
]

# Pillow's mode for each value of ImageReadMode, of which the first is UNCHANGED.
_MODES = [None, "L", "LA", "RGB", "RGBA"]
_PNG_DEPTH_OFFSET = 24


def _to_bytes(data: Tensor) -> bytes:
    if data.dtype != trivet.uint8 or data.ndim != 1:
        raise RuntimeError(f"expected a 1-d tensor of uint8, got {data.dtype} of {data.shape}")
    return data.numpy().tobytes()


def _from_bytes(data: bytes) -> Tensor:
    return trivet.tensor(numpy.frombuffer(data, numpy.uint8))


def read_file(path: str) -> Tensor:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise RuntimeError(str(error)) from error
    if not data:
        raise RuntimeError(f"Expected a non empty file, got {path}")
    return _from_bytes(data)


def write_file(path: str, data: Tensor) -> None:
    try:
        Path(path).write_bytes(_to_bytes(data))
    except OSError as error:
        raise RuntimeError(str(error)) from error


def _channels_first(image: Image.Image) -> Tensor:
    return trivet.tensor(numpy.atleast_3d(numpy.asarray(image))).permute(2, 0, 1)


def _pixels(image: Image.Image, mode: int) -> Tensor:
    wanted = _MODES[mode]
    if image.mode == "I;16" and wanted:  # which Pillow would clip to 8 bits
        gray = _channels_first(image).expand(3 if "RGB" in wanted else 1, -1, -1)
        opaque = trivet.full_like(gray[:1], 0xFFFF)
        return trivet.cat([gray, opaque] if "A" in wanted else [gray])
    if wanted is None and image.mode == "1":
        wanted = "L"
    return _channels_first(image.convert(wanted) if wanted else image)


def _frames(image: Image.Image) -> Tensor:
    frames = [_channels_first(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]
    return trivet.stack(frames).squeeze(0)


def _decode(data: Tensor, formats: list[str], mode: int = 0, is_oriented: bool = False) -> Tensor:
    encoded = _to_bytes(data)
    try:
        image: Any = Image.open(io.BytesIO(encoded), formats=formats)
        if image.format == "GIF":
            return _frames(image)
        if image.format == "PNG" and encoded[_PNG_DEPTH_OFFSET] == 16 and image.mode != "I;16":
            raise NotImplementedError("Trivet lacks a decoder for 16-bit PNG with color or alpha")
        if _MODES[mode] == "L":
            image.draft("L", None)  # a JPEG's own gray channel
        return _pixels(ImageOps.exif_transpose(image) if is_oriented else image, mode)
    except (OSError, SyntaxError) as error:
        raise RuntimeError(f"expected an image in {' or '.join(formats)}: {error}") from error


def decode_image(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode(data, ["JPEG", "PNG", "GIF", "WEBP"], mode, apply_exif_orientation)


def decode_jpeg(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode(data, ["JPEG"], mode, apply_exif_orientation)


def decode_png(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode(data, ["PNG"], mode, apply_exif_orientation)


def decode_webp(data: Tensor, mode: int) -> Tensor:
    return _decode(data, ["WEBP"], mode)


def decode_gif(data: Tensor) -> Tensor:
    return _decode(data, ["GIF"])


def _encode(image: Tensor, format: str, **options: int) -> Tensor:
    if image.dtype != trivet.uint8 or image.ndim != 3 or len(image) not in (1, 3):
        raise RuntimeError(
            f"expected uint8 with 1 or 3 channels first, got {image.dtype} of {image.shape}"
        )
    file = io.BytesIO()
    Image.fromarray(image.permute(1, 2, 0).squeeze(2).numpy()).save(file, format, **options)
    return _from_bytes(file.getvalue())


def encode_jpeg(image: Tensor, quality: int) -> Tensor:
    return _encode(image, "JPEG", quality=quality)


def encode_png(image: Tensor, compression_level: int) -> Tensor:
    if not 0 <= compression_level <= 9:
        raise RuntimeError(f"Compression level should be between 0 and 9, got {compression_level}")
    return _encode(image, "PNG", compress_level=compression_level)
