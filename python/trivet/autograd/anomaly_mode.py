"""Stops a backward pass at the first node that computes a NaN, and shows its forward op's stack."""

from __future__ import annotations

import warnings
from contextlib import ContextDecorator

from .._C import is_anomaly_check_nan_enabled, is_anomaly_enabled, set_anomaly_enabled

__all__ = [
    "detect_anomaly",
    "is_anomaly_check_nan_enabled",
    "is_anomaly_enabled",
    "set_anomaly_enabled",
    "set_detect_anomaly",
]


class set_detect_anomaly:
    """Takes effect at once, so that it also works as a plain call."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = is_anomaly_enabled(), is_anomaly_check_nan_enabled()
        set_anomaly_enabled(bool(mode), bool(check_nan))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_anomaly_enabled(*self._before)


class detect_anomaly(ContextDecorator):
    """Put the forward pass inside it too: only then does a node keep its whole stack."""

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = check_nan
        self._entered: list[set_detect_anomaly] = []
        warnings.warn(
            "Anomaly Detection has been enabled. It reads every gradient, so it is for debugging",
            stacklevel=2,
        )

    def __enter__(self) -> None:
        self._entered.append(set_detect_anomaly(True, self.check_nan))

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__()
