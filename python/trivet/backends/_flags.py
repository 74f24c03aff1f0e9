from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overridden(flags: dict[str, Any], **values: Any) -> Iterator[None]:
    before = {name: flags[name] for name in values}
    flags.update(values)
    try:
        yield
    finally:
        flags.update(before)


def switch(enabled: bool = True) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    """The setter and the getter of a new flag."""
    state = {"enabled": enabled}
    return lambda enabled: state.update(enabled=enabled), lambda: state["enabled"]
