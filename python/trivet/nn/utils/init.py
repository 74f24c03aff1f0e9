"""Building a module whose weights are about to be loaded anyway."""

from typing import Any


def skip_init(module_cls: type, *args: Any, **kwargs: Any) -> Any:
    """Returns a module with memory for its tensors, but no values. The class must take `device`."""
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
