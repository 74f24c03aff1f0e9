"""The old way to choose a loss's reduction, with two flags."""

from __future__ import annotations

import warnings


def legacy_get_string(size_average: bool | None, reduce: bool | None) -> str:
    if reduce is not None and not reduce:
        reduction = "none"
    else:
        reduction = "mean" if size_average is None or size_average else "sum"
    warnings.warn(f"size_average and reduce are deprecated: pass {reduction=}", stacklevel=4)
    return reduction


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is None and reduce is None:
        return reduction
    return legacy_get_string(size_average, reduce)
