"""The image transforms. Each can be given to `map`, or called with an image."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy

from trivet import _lazy

from ... import _checks
from .. import _chance, _rows
from ..transforms import TypeCast as ToType
from . import _warping
from ._resizing import resized
from .utils import Border, Inter

Size = int | Sequence[int]
Range = tuple[float, float]

_LUMA = numpy.array([0.299, 0.587, 0.114], numpy.float32)


def _pillow() -> Any:
    try:
        return import_module("PIL.Image")
    except ImportError:
        raise ImportError("this transform needs Pillow: pip install pillow") from None


def _elements(image: Any) -> Any:
    return numpy.asarray(_rows.as_column(image))


class _ImageTransform:
    """`_apply` always sees three dims. A gray image, or one of Pillow's, comes back as such."""

    def _apply(self, image: Any) -> Any:
        raise NotImplementedError

    def __call__(self, image: Any) -> Any:
        array = _elements(image)
        if array.ndim not in (2, 3):
            raise RuntimeError(
                f"{type(self).__name__}: an image must have the shape (H, W) or (H, W, C), got "
                f"{array.shape}" + ("; Decode it first" if array.ndim == 1 else "")
            )
        result = self._apply(array) if array.ndim == 3 else self._apply(array[..., None])[..., 0]
        return ToPIL()(result) if hasattr(image, "getbands") else result


# Conversions


class Decode:
    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = to_pil

    def __call__(self, data: Any) -> Any:
        try:
            image = _pillow().open(io.BytesIO(bytes(data))).convert("RGB")
        except OSError as error:
            raise RuntimeError(f"Decode: these {len(data)} bytes are no image") from error
        return image if self.to_pil else numpy.array(image)


class ToPIL:
    def __call__(self, image: Any) -> Any:
        array = _elements(image)
        return _pillow().fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


class ToNumpy:
    def __call__(self, image: Any) -> Any:
        return numpy.array(image)


class HWC2CHW:
    def __call__(self, image: Any) -> Any:
        array = _elements(image)
        return array if array.ndim == 2 else numpy.moveaxis(array, -1, -3).copy()


class ToTensor:
    """Scales bytes to [0, 1] and puts the channels first."""

    def __init__(self, output_type: Any = numpy.float32) -> None:
        self._cast = ToType(output_type)

    def __call__(self, image: Any) -> Any:
        return self._cast(HWC2CHW()(numpy.atleast_3d(_elements(image))) / numpy.float32(255))


class Rescale:
    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = numpy.float32(rescale), numpy.float32(shift)

    def __call__(self, image: Any) -> Any:
        result = _elements(image).astype(numpy.float32)
        result *= self.rescale
        result += self.shift
        return result


class Normalize:
    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        if len(mean) != len(std) or min(std) <= 0:
            raise ValueError(f"Normalize needs a positive std for each mean, got {mean} and {std}")
        self.mean, self.std = numpy.array(mean, numpy.float32), numpy.array(std, numpy.float32)
        self.is_hwc = is_hwc

    def __call__(self, image: Any) -> Any:
        result = _elements(image).astype(numpy.float32, order="C")
        channels = 1 if result.ndim == 2 else result.shape[-1 if self.is_hwc else -3]
        if len(self.mean) not in (1, channels):
            raise RuntimeError(
                f"Normalize: there are {len(self.mean)} means for an image of shape {result.shape} "
                f"with is_hwc={self.is_hwc}"
            )
        if self.is_hwc and result.ndim > 2:
            # NumPy is many times faster along a row of pixels than along the three channels.
            view = result.reshape(-1, result.shape[-2] * channels)
            mean, std = (numpy.tile(x, view.shape[1] // len(x)) for x in (self.mean, self.std))
        else:
            shape = (-1, 1, 1)[: result.ndim]
            view, mean, std = result, self.mean.reshape(shape), self.std.reshape(shape)
        view -= mean
        view /= std
        return result


# Geometry


class HorizontalFlip(_ImageTransform):
    def _apply(self, image: Any) -> Any:
        return image[:, ::-1]


class VerticalFlip(_ImageTransform):
    def _apply(self, image: Any) -> Any:
        return image[::-1]


class RandomHorizontalFlip(_ImageTransform):
    _axis = 1

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = _checks.fraction(prob, "prob")

    def _apply(self, image: Any) -> Any:
        return numpy.flip(image, self._axis) if _chance.draws().random() < self.prob else image


class RandomVerticalFlip(RandomHorizontalFlip):
    _axis = 0


class Resize(_ImageTransform):
    """One number is the size of the shorter side."""

    def __init__(self, size: Size, interpolation: Inter = Inter.LINEAR) -> None:
        _checks.wholes(size, "size", 2)
        self.size, self.interpolation = size, Inter(interpolation)

    def _apply(self, image: Any) -> Any:
        sides, size = image.shape[:2], self.size
        height, width = [size * n // min(sides) for n in sides] if isinstance(size, int) else size
        return resized(image, height, width, self.interpolation)


class Pad(_ImageTransform):
    """`padding` is one number, (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self, padding: Size, fill_value: Any = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        if not isinstance(padding, int) and len(padding) == 2:
            padding = (*padding, *padding)
        self.padding = _checks.wholes(padding, "padding", 4, least=0)
        self.fill_value, self.padding_mode = fill_value, Border(padding_mode)

    def _apply(self, image: Any) -> Any:
        (height, width, channels), (left, top, right, bottom) = image.shape, self.padding
        if self.padding_mode != Border.CONSTANT:
            sides = (top, bottom), (left, right), (0, 0)
            return numpy.pad(image, sides, self.padding_mode.value)
        shape = top + height + bottom, left + width + right, channels
        padded = numpy.full(shape, self.fill_value, image.dtype)
        padded[top : top + height, left : left + width] = image
        return padded


def _cropped(image: Any, top: int, left: int, size: Sequence[int]) -> Any:
    window = image[top : top + size[0], left : left + size[1]]
    if window.shape[:2] != tuple(size):
        raise RuntimeError(f"a crop of {size} at {top, left} exceeds the image, {image.shape[:2]}")
    return window


def _shortfall(image: Any, size: Sequence[int]) -> tuple[int, int]:
    return max(size[0] - image.shape[0], 0), max(size[1] - image.shape[1], 0)


def _random_window(image: Any, size: Sequence[int]) -> Any:
    slack = (max(side - wanted, 0) for side, wanted in zip(image.shape, size, strict=False))
    top, left = (_chance.draws().randint(0, most) for most in slack)
    return _cropped(image, top, left, size)


class Crop(_ImageTransform):
    def __init__(self, coordinates: Sequence[int], size: Size) -> None:
        self.coordinates = _checks.wholes(coordinates, "coordinates", 2, least=0)
        self.size = _checks.wholes(size, "size", 2)

    def _apply(self, image: Any) -> Any:
        return _cropped(image, self.coordinates[0], self.coordinates[1], self.size)


class CenterCrop(_ImageTransform):
    """Pads a smaller image with zeros."""

    def __init__(self, size: Size) -> None:
        self.size = _checks.wholes(size, "size", 2)

    def _apply(self, image: Any) -> Any:
        rows, columns = _shortfall(image, self.size)
        if rows or columns:
            image = Pad((-(-columns // 2), -(-rows // 2), columns // 2, rows // 2))(image)
        top, left = (image.shape[0] - self.size[0]) // 2, (image.shape[1] - self.size[1]) // 2
        return _cropped(image, top, left, self.size)


class RandomCrop(_ImageTransform):
    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Any = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.pad_if_needed = _checks.wholes(size, "size", 2), pad_if_needed
        self._pad = Pad(padding or 0, fill_value, padding_mode)

    def _apply(self, image: Any) -> Any:
        image = self._pad(image) if any(self._pad.padding) else image
        if self.pad_if_needed:
            sides = _shortfall(image, self.size)[::-1]
            image = Pad(sides, self._pad.fill_value, self._pad.padding_mode)(image)
        return _random_window(image, self.size)


def _random_size(
    sides: Sequence[int], scale: Range, ratio: Range, attempts: int
) -> tuple[int, int] | None:
    """A size that fits: its share of the area is within `scale`, its aspect within `ratio`."""
    draws = _chance.draws()
    for _ in range(attempts):
        area = math.prod(sides) * draws.uniform(*scale)
        aspect = math.exp(draws.uniform(*map(math.log, ratio)))
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= sides[0] and 0 < columns <= sides[1]:
            return rows, columns
    return None


class RandomResizedCrop(_ImageTransform):
    def __init__(
        self,
        size: Size,
        scale: Range = (0.08, 1.0),
        ratio: Range = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.LINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size, self.scale, self.ratio = _checks.wholes(size, "size", 2), scale, ratio
        self.interpolation, self.max_attempts = Inter(interpolation), max_attempts

    def _apply(self, image: Any) -> Any:
        (height, width, _), (narrowest, widest) = image.shape, self.ratio
        largest = min(height, math.ceil(width / narrowest)), min(width, math.ceil(height * widest))
        size = _random_size((height, width), self.scale, self.ratio, self.max_attempts)
        window = _random_window(image, size or largest)
        return resized(window, self.size[0], self.size[1], self.interpolation)


class RandomCropDecodeResize(RandomResizedCrop):
    def __call__(self, image: Any) -> Any:
        return super().__call__(Decode()(image))


def _in_dtype(values: Any, dtype: Any) -> Any:
    if dtype == numpy.uint8:
        values = numpy.rint(values).clip(0, 255)
    return values.astype(dtype)


def _range(given: float | Sequence[float]) -> Sequence[float]:
    return (-given, given) if isinstance(given, (int, float)) else given


class RandomRotation(_ImageTransform):
    """Turns the image anticlockwise. With `expand`, the frame grows to hold all of it."""

    def __init__(
        self,
        degrees: float | Range,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Any = 0,
    ) -> None:
        self.degrees, self.expand, self.center = _range(degrees), expand, center
        self.resample = _checks.one_of(resample, "resample", _warping.MODES)
        self.fill_value = fill_value

    def _apply(self, image: Any) -> Any:
        turn = _warping.clockwise(-_chance.draws().uniform(*self.degrees))
        sides, shift = _warping.sides_of(image), numpy.zeros(2)
        if self.expand:
            sides = numpy.rint(abs(turn) @ sides)
        elif self.center is not None:
            pivot = numpy.array(self.center) - (sides - 1) / 2
            shift = pivot - turn @ pivot
        turned = _warping.warped(image, turn, shift, sides, self.resample, self.fill_value)
        return _in_dtype(turned, image.dtype)


class Rotate(RandomRotation):
    def __init__(self, degrees: float, *args: Any, **kwargs: Any) -> None:
        super().__init__((degrees, degrees), *args, **kwargs)


class RandomAffine(_ImageTransform):
    """Shears, turns clockwise, scales and shifts, within the frame.

    `translate`, in shares of a side, and `shear` are a range along x, and perhaps one along y.
    """

    def __init__(
        self,
        degrees: float | Range,
        translate: Sequence[float] | None = None,
        scale: Range | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Any = 0,
    ) -> None:
        self.degrees, self.scale = _range(degrees), scale or (1, 1)
        self.translate, self.shear = ((*_range(x or 0), 0, 0)[:4] for x in (translate, shear))
        self.resample = _checks.one_of(resample, "resample", _warping.MODES)
        self.fill_value = fill_value

    def _apply(self, image: Any) -> Any:
        draw, sides = _chance.draws().uniform, _warping.sides_of(image)
        shear = _warping.shearing(draw(*self.shear[:2]), draw(*self.shear[2:]))
        matrix = draw(*self.scale) * _warping.clockwise(draw(*self.degrees)) @ shear
        shift = sides * (draw(*self.translate[:2]), draw(*self.translate[2:]))
        moved = _warping.warped(image, matrix, shift, sides, self.resample, self.fill_value)
        return _in_dtype(moved, image.dtype)


# Colours


class CutOut(_ImageTransform):
    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = _checks.whole(length, "length")
        self.num_patches = _checks.whole(num_patches, "num_patches")
        self.is_hwc = is_hwc

    def _apply(self, image: Any) -> Any:
        result = image.copy()
        image = result if self.is_hwc else result.transpose(1, 2, 0)
        for _ in range(self.num_patches):
            top, left = (_chance.draws().randrange(n) - self.length // 2 for n in image.shape[:2])
            image[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return result


class RandomErasing:
    """Fills a random rectangle of an image whose channels come first."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        value: float | Sequence[float] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob, self.scale, self.ratio = _checks.fraction(prob, "prob"), scale, ratio
        self.value = numpy.array(value, numpy.float64).reshape(-1, 1, 1)
        self.max_attempts = max_attempts

    def __call__(self, image: Any) -> Any:
        image = _elements(image).copy()
        if _chance.draws().random() < self.prob and (
            size := _random_size(image.shape[1:], self.scale, self.ratio, self.max_attempts)
        ):
            _random_window(image.transpose(1, 2, 0), size).transpose(2, 0, 1)[...] = self.value
        return image


def _gray(image: Any) -> Any:
    return (image @ _LUMA)[..., None] if image.shape[-1] == len(_LUMA) else image


class Grayscale(_ImageTransform):
    def __init__(self, num_output_channels: int = 1) -> None:
        self.channels = _checks.one_of(num_output_channels, "num_output_channels", (1, 3))

    def _apply(self, image: Any) -> Any:
        return _in_dtype(_gray(image), image.dtype).repeat(self.channels, -1)


class RandomGrayscale(_ImageTransform):
    def __init__(self, prob: float = 0.1) -> None:
        self.prob = _checks.fraction(prob, "prob")

    def _apply(self, image: Any) -> Any:
        is_chosen = _chance.draws().random() < self.prob
        return Grayscale(image.shape[-1])(image) if is_chosen else image


def _hue_turned(image: Any, turns: float) -> Any:
    """Keeps each pixel's largest and smallest channel, as a change of hue does."""
    red, green, blue = numpy.moveaxis(image, -1, 0)
    most, spread = image.max(-1), numpy.ptp(image, -1)
    divisor = numpy.where(spread > 0, spread, 1)
    sixths = numpy.select(
        [most == red, most == green],
        [(green - blue) / divisor, (blue - red) / divisor + 2],
        (red - green) / divisor + 4,
    )
    phases = (sixths[..., None] + 6 * turns + (5, 3, 1)) % 6
    return most[..., None] - spread[..., None] * numpy.minimum(phases, 4 - phases).clip(0, 1)


class RandomColorAdjust(_ImageTransform):
    """Each argument is the range of a factor, or how far from no change it may go."""

    def __init__(
        self,
        brightness: float | Range = (1, 1),
        contrast: float | Range = (1, 1),
        saturation: float | Range = (1, 1),
        hue: float | Range = (0, 0),
    ) -> None:
        self._factors = [
            (max(1 - each, 0), 1 + each) if isinstance(each, (int, float)) else each
            for each in (brightness, contrast, saturation)
        ]
        self._turns = _range(hue)

    def _apply(self, image: Any) -> Any:
        draws, dtype = _chance.draws(), image.dtype
        anchors = lambda x: 0, lambda x: _gray(x).mean(), _gray
        for anchor_of, bounds in draws.sample(list(zip(anchors, self._factors, strict=True)), 3):
            if (factor := draws.uniform(*bounds)) != 1:
                values = image.astype(numpy.float32)
                image = _in_dtype(values * factor + anchor_of(values) * (1 - factor), dtype)
        if turns := draws.uniform(*self._turns):
            image = _in_dtype(_hue_turned(image.astype(numpy.float32), turns), dtype)
        return image


__getattr__ = _lazy.importer(__name__, {})
