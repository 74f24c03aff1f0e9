"""PyTorch's layers and losses as functions, for MindSpore's tensors."""

from trivet.nn import functional as _functional

from ...ops import cross_entropy, embedding, nll_loss  # noqa: F401  (they take int32 indices)
from .._borrowing import functions_of

__getattr__ = functions_of(_functional, __name__)
