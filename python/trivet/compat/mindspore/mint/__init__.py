"""PyTorch's functions, for MindSpore's tensors."""

import trivet

from ..common.tensor import through_plain_tensors
from ._borrowing import functions_of

# These may get no tensor whose class their result could take.
_FACTORIES = "arange empty eye full linspace normal ones rand randint randn randperm zeros"
globals().update(
    (name, through_plain_tensors(getattr(trivet, name))) for name in _FACTORIES.split()
)

__getattr__ = functions_of(trivet, __name__)
