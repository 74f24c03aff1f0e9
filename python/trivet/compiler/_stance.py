"""The switch that turns every compiled function off."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

# The others say when PyTorch may compile again, which here is always cheap.
STANCES = (
    "default",
    "force_eager",
    "eager_on_recompile",
    "fail_on_recompile",
    "eager_then_compile",
    "aot_eager_then_compile",
)
DISABLING_VARIABLES = ("TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE")


class set_stance:
    """With "force_eager", compiled code runs eagerly. A call, a context manager or a decorator."""

    current = "force_eager" if "1" in map(os.environ.get, DISABLING_VARIABLES) else "default"

    def __init__(
        self,
        stance: str = "default",
        *,
        skip_guard_eval_unsafe: bool = False,
        force_backend: Any = None,
    ) -> None:
        if stance not in STANCES:
            raise RuntimeError(f"set_stance: expected one of {', '.join(STANCES)}, got {stance!r}")
        self._stance, self._before = stance, set_stance.current
        set_stance.current = stance

    def __enter__(self) -> None:
        set_stance.current = self._stance

    def __exit__(self, *exception: object) -> None:
        set_stance.current = self._before

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()

        @functools.wraps(function)
        def in_stance(*args: Any, **kwargs: Any) -> Any:
            with set_stance(self._stance):
                return function(*args, **kwargs)

        return in_stance
