"""What programs tell PyTorch's tracer, or ask it. Graph mode traces no Python."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def is_compiling() -> bool:
    """Always false. Programs ask in order to avoid what a tracer cannot follow, and none runs."""
    return False


def allow_in_graph(fn: T) -> T:
    return fn


def ignore_hint(*args: Any, **kwargs: Any) -> None:
    """Stands for a hint about shapes, addresses or steps. A plan follows what each call does."""


def list_backends(exclude_tags: Any = ("debug", "experimental")) -> list[str]:
    """`compile` accepts any backend's name, and they all mean the same."""
    return ["inductor"]


@contextlib.contextmanager
def patched(settings: dict[str, Any], /, *args: Any, **changes: Any) -> Iterator[None]:
    """`config.patch`, which takes a name and a value, a dict, or keywords."""
    changes = dict([args] if len(args) == 2 else args[0] if args else (), **changes)
    before = {name: settings[name] for name in changes if name in settings}
    settings.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del settings[name]
        settings.update(before)
