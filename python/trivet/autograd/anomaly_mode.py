"""Stops a backward pass at the first node that computes a NaN."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

from .._C import Node


class set_detect_anomaly:
    """Takes effect at once, so that it also works as a plain call."""

    _state = (False, True)

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before, set_detect_anomaly._state = self._state, (bool(mode), check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_detect_anomaly._state = self._before


@contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    with set_detect_anomaly(True, check_nan):
        yield


def is_anomaly_enabled() -> bool:
    return set_detect_anomaly._state[0]


def _check(name: str, gradients: tuple[Any, ...], _: tuple[Any, ...]) -> None:
    for i, gradient in enumerate(gradients):
        if gradient is not None and gradient.isnan().any():
            raise RuntimeError(f"Function '{name}' returned nan values in its {i}th output.")


def watching(roots: tuple[Any, ...]) -> AbstractContextManager[Any]:
    """Has a hook on each node below the roots, if the mode is on."""
    if not all(set_detect_anomaly._state):
        return nullcontext()
    handles = ExitStack()
    seen: set[Node | None] = {None}
    waiting: list[Any] = [getattr(root, "grad_fn", None) for root in roots]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            handles.enter_context(node.register_hook(partial(_check, node.name())))
            waiting += [following for following, _ in node.next_functions]
    return handles
