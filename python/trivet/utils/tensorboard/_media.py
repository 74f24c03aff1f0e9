"""Turns tensors into the images, animations and sounds that a log embeds."""

from __future__ import annotations

import io
import wave
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import trivet

Array = np.ndarray[Any, Any]


def to_array(values: Any) -> Array:
    if isinstance(values, trivet.Tensor):
        return (values.float() if values.dtype == trivet.bfloat16 else values).numpy(force=True)
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise NotImplementedError(f"expected a tensor, an array or a number, got {type(values)}")
    return array


def _side_by_side(images: Array, columns: int) -> Array:
    count, height, width, channels = images.shape
    cells = np.pad(images, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    rows = cells.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    return rows.reshape(-1, columns * width, channels)


def picture(values: Any, layout: str, columns: int = 8) -> Image.Image:
    """`layout` names the dims, as in "NCHW" or "HW". A batch becomes a grid."""
    pixels, layout = to_array(values), layout.upper()
    letters = set(layout)
    if not {"H", "W"} <= letters <= set("NHWC") or not len(letters) == len(layout) == pixels.ndim:
        raise AssertionError(f"the dataformats {layout!r} do not fit the shape {pixels.shape}")
    if pixels.dtype != np.uint8:
        pixels = (pixels.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    absent = "".join(letter for letter in "NC" if letter not in letters)
    pixels = pixels.reshape(pixels.shape + (1,) * len(absent))
    pixels = pixels.transpose([(layout + absent).index(letter) for letter in "NHWC"])
    if pixels.shape[-1] == 1:
        pixels = pixels.repeat(3, -1)
    return Image.fromarray(_side_by_side(pixels, min(columns, len(pixels))))


def draw_boxes(image: Image.Image, boxes: Any, labels: Sequence[str] | None) -> None:
    pen = ImageDraw.Draw(image)
    for index, (left, top, right, bottom) in enumerate(to_array(boxes).tolist()):
        corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        pen.line(corners, fill="red", width=2)
        if labels and len(labels) == len(boxes):
            pen.text((left + 2, top + 2), labels[index], fill="red")


def rendered(figure: Any, close: bool) -> Array:
    """The pixels of a Matplotlib figure, channels last."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    if close:
        pyplot.close(figure)
    return np.asarray(canvas.buffer_rgba())[..., :3]


def encoded(frames: Sequence[Image.Image], kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    frames[0].save(file, kind, save_all=len(frames) > 1, append_images=frames[1:], **options)
    return file.getvalue()


def wav_of(samples: Array, rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, len(samples), "NONE", ""))
        sound.writeframes((samples.clip(-1, 1) * np.iinfo(np.int16).max).astype("<i2").tobytes())
    return file.getvalue()
