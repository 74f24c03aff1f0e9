import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


@contextmanager
def overridden(module_name: str, **values: Any) -> Iterator[None]:
    module = sys.modules[module_name]
    before = {name: getattr(module, name) for name in values}
    try:
        for name, value in values.items():
            setattr(module, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(module, name, value)


def switch(
    enabled: bool = True, on_change: Callable[[], None] = lambda: None
) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    """The setter and the getter of a new flag."""
    state = {"enabled": enabled}

    def set_flag(enabled: bool) -> None:
        state["enabled"] = enabled
        on_change()

    return set_flag, lambda: state["enabled"]


def watch(module_name: str, **listeners: Callable[[Any], None]) -> None:
    """Hands each new value of a module's attribute to the listener of that name."""

    class Watched(ModuleType):
        def __setattr__(self, name: str, value: Any) -> None:
            if name in listeners:
                listeners[name](value)
            super().__setattr__(name, value)

    sys.modules[module_name].__class__ = Watched


def asks_for_tf32(precision: str) -> bool:
    if precision not in ("ieee", "tf32", "bf16", "none"):
        raise RuntimeError(f"fp32_precision must be 'ieee', 'tf32' or 'none', got {precision!r}")
    return precision == "tf32"
