"""Trivet's own version, and the version of PyTorch whose API it follows."""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from . import _C


def _release(version: Any) -> tuple[int, ...]:
    """The leading numbers of "2.1.0+cpu", (2, 1) or a packaging Version, less trailing zeros."""
    text = ".".join(map(str, version)) if isinstance(version, (tuple, list)) else str(version)
    numbers = "".join(takewhile(lambda c: c.isdecimal() or c == ".", text.removeprefix("v")))
    release = [int(part) for part in numbers.split(".") if part]
    while release and release[-1] == 0:
        release.pop()
    return tuple(release)


def _comparison(relation: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda self, other: relation(_release(self), _release(other))


class TorchVersion(str):
    """A string that compares as a version, so that "2.13.0" is above "2.8"."""

    __slots__ = ()
    __hash__ = str.__hash__
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)


__version__ = TorchVersion("2.13.0")
trivet = _C.version
cuda = None
hip = None
git_version = "unknown"
debug = False
