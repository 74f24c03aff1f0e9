"""The names for dynamic sizes that `onnx.export` takes in `dynamic_shapes`."""

from __future__ import annotations

from typing import ClassVar


class Dim:
    """Dims of one name have one size. An ONNX file has no place for the bounds."""

    AUTO: ClassVar[Dim]
    DYNAMIC: ClassVar[Dim]
    STATIC: ClassVar[None] = None

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        self.__name__ = name
        self.min, self.max = min, max

    def __repr__(self) -> str:
        return f"Dim({self.__name__!r})"

    def __add__(self, other: int) -> Dim:
        return Dim(f"{self.__name__} + {other}")

    def __sub__(self, other: int) -> Dim:
        return Dim(f"{self.__name__} - {other}")

    def __mul__(self, other: int) -> Dim:
        return Dim(f"{other}*{self.__name__}")

    __radd__ = __add__
    __rmul__ = __mul__


Dim.AUTO = Dim.DYNAMIC = Dim("")


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    return tuple(Dim(name, min=min, max=max) for name in names)


__all__ = ["Dim", "dims"]
