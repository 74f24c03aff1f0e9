"""The name under which code that is adapted from PyTorch's layers calls its ops."""

from typing import Any

import trivet


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(trivet, name)
