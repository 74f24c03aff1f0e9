"""The selection ops whose arguments decide whether the result is a tensor or a tuple."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    from ._tensor import Tensor


def nonzero(input: Tensor, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    """The coordinates of the nonzero elements: a row for each, or a vector for each dim."""
    if not as_tuple:
        return _C.argwhere(input, out=out)
    if out is not None:
        raise TypeError("nonzero: out cannot be given with as_tuple=True")
    return _C.where(input)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices of `dim`. They are always sorted."""
    return _requested(_C.internal.unique(input, dim), return_inverse, return_counts)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The first of each run of equal elements, or slices of `dim`."""
    return _requested(_C.internal.unique_consecutive(input, dim), return_inverse, return_counts)


def _requested(results: tuple[Tensor, ...], inverse: bool, counts: bool) -> Any:
    wanted = tuple(x for x, keep in zip(results, (True, inverse, counts), strict=True) if keep)
    return wanted if len(wanted) > 1 else wanted[0]
