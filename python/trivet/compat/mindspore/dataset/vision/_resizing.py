"""Resizing an image of height, width and channels as OpenCV does, which MindSpore calls."""

from __future__ import annotations

import functools
from typing import Any

import numpy

from trivet import _C

from .utils import Inter

_WEIGHT_ONE = 1 << 11
_MODES: dict[Inter, dict[str, Any]] = {
    Inter.NEAREST: {"mode": "nearest"},
    Inter.LINEAR: {"mode": "bilinear"},
    Inter.CUBIC: {"mode": "bicubic"},
    Inter.AREA: {"mode": "area"},
    Inter.PILCUBIC: {"mode": "bicubic", "antialias": True},
}


@functools.lru_cache(64)
def _taps(size: int, count: int) -> tuple[Any, Any, Any, Any]:
    """The two pixels that each output lies between, and their weights in fixed point."""
    places = ((numpy.arange(count) + 0.5) * (size / count) - 0.5).astype(numpy.float32)
    before = numpy.floor(places).astype(numpy.intp)
    weights = numpy.rint((places - before) * _WEIGHT_ONE).astype(numpy.int32)[:, None, None]
    return before.clip(0, size - 1), (before + 1).clip(0, size - 1), _WEIGHT_ONE - weights, weights


def _bilinear_bytes(image: Any, height: int, width: int) -> Any:
    """Drops bits where OpenCV's fixed-point code does, so that the pixels are the same."""
    left, right, left_weight, right_weight = _taps(image.shape[1], width)
    columns = image.swapaxes(0, 1)
    rows = (columns[left] * left_weight + columns[right] * right_weight) >> 4
    rows = numpy.ascontiguousarray(rows.swapaxes(0, 1))
    top, bottom, top_weight, bottom_weight = _taps(image.shape[0], height)
    quarters = (rows[top] * top_weight >> 16) + (rows[bottom] * bottom_weight >> 16)
    return ((quarters + 2) >> 2).astype(numpy.uint8)


def resized(image: Any, height: int, width: int, interpolation: Inter) -> Any:
    if image.shape[:2] == (height, width):
        return image
    if image.dtype == numpy.uint8 and interpolation == Inter.LINEAR:
        return _bilinear_bytes(image, height, width)
    planes = _C.from_numpy(image.astype(numpy.result_type(image, numpy.float32))).permute(2, 0, 1)
    planes = _C.nn.interpolate(planes[None], (height, width), **_MODES[interpolation])[0]
    if image.dtype.kind in "iu":
        planes = planes.round().clamp(numpy.iinfo(image.dtype).min, numpy.iinfo(image.dtype).max)
    return planes.permute(1, 2, 0).numpy().astype(image.dtype)
