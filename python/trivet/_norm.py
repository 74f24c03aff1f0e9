"""`norm`, which is an op of the extension but for the one order that needs a factorization."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _C
from ._python_ops import python_op

if TYPE_CHECKING:
    from ._tensor import Tensor


@python_op
def norm(input: Tensor, p: Any = "fro", *args: Any, **kwargs: Any) -> Tensor:
    """Also takes `dim`, `keepdim` and `dtype`."""
    if not (isinstance(p, str) and p == "nuc"):
        return _C.norm(input, p, *args, **kwargs)
    from . import linalg

    return linalg.norm(input, p, *args, **kwargs)
