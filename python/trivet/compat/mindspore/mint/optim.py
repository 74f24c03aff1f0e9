"""PyTorch's optimizers, which are called with the gradients."""

from trivet import _lazy

from ..experimental.optim import SGD, Adam, AdamW  # noqa: F401

__getattr__ = _lazy.importer(__name__, {})
