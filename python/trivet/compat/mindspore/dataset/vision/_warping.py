"""Moves an image's pixels by a linear map. A point is (x, y) in pixels, and y grows downwards."""

from __future__ import annotations

import math
from typing import Any

import numpy

from trivet import _C

from .utils import Inter

MODES = {Inter.NEAREST: "nearest", Inter.LINEAR: "bilinear", Inter.CUBIC: "bicubic"}


def clockwise(degrees: float) -> Any:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return numpy.array([[cos, -sin], [sin, cos]])


def shearing(along_x: float, along_y: float) -> Any:
    x, y = (math.tan(math.radians(degrees)) for degrees in (along_x, along_y))
    return numpy.array([[1, 0], [-y, 1]]) @ numpy.array([[1, -x], [0, 1]])


def sides_of(image: Any) -> Any:
    return numpy.array(image.shape[1::-1])


def warped(image: Any, matrix: Any, shift: Any, sides: Any, resample: Inter, fill: Any) -> Any:
    """Applies `matrix` about the centre, then `shift`. The result is float32, of these sides."""
    backwards = numpy.linalg.inv(matrix)
    # The sampler measures both images from -1 to 1.
    theta = numpy.column_stack([backwards * sides, -2 * backwards @ shift])
    theta = (theta / sides_of(image)[:, None]).astype(numpy.float32)
    fill = numpy.array(fill, numpy.float32)
    planes = _C.from_numpy(image.astype(numpy.float32) - fill).permute(2, 0, 1)[None]
    size = [*planes.shape[:2], *map(int, sides[::-1])]
    grid = _C.nn.affine_grid(_C.from_numpy(theta[None]), size, False)
    moved = _C.nn.grid_sample(planes, grid, MODES[resample], "zeros", False)
    return moved[0].permute(1, 2, 0).numpy() + fill
