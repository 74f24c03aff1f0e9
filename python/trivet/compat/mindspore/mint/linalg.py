"""PyTorch's linear algebra, for MindSpore's tensors."""

from trivet import linalg as _linalg

from ._borrowing import functions_of

__getattr__ = functions_of(_linalg, __name__)
