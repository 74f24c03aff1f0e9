"""MindTorch's switches. Under `trivet run`, `torch` and `mindtorch.torch` are always the same."""

from trivet import _lazy


def torch_enable() -> None:
    """There is no other `torch` to switch from or to."""


torch_disable = torch_pop = torch_enable

__getattr__ = _lazy.importer(__name__, {})
