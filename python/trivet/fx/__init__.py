"""What models say to PyTorch's symbolic tracer. Trivet lacks the tracer itself."""

from typing import TypeVar

_Target = TypeVar("_Target")


def wrap(fn_or_name: _Target) -> _Target:
    """Marks a function that the tracer must not enter, and leaves it as it is."""
    return fn_or_name


__all__ = ["wrap"]
