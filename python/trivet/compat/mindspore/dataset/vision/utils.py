"""The choices that image transforms take."""

from enum import Enum, IntEnum

from ..... import _lazy


class Inter(IntEnum):
    NEAREST = 0
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(str, Enum):
    """The values are NumPy's names for them."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


__getattr__ = _lazy.importer(__name__, {})
