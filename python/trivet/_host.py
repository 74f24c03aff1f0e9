"""The way to NumPy and back, for the Fourier transforms and the matrix factorizations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _C
from ._tensor import Tensor


def _as_array(name: str, tensor: Tensor) -> Any:
    _C.freeze(tensor, name, False)
    if not tensor.is_meta:
        return _C.read_for_op(name, lambda x: x.numpy(force=True), tensor)
    # Only the sizes of the results matter, so this is something that every routine accepts.
    dtype = _C.empty(0, dtype=tensor.dtype, device="cpu").numpy().dtype
    is_matrix = tensor.ndim >= 2 and dtype.kind in "fc"
    return np.broadcast_to(np.eye(*tensor.shape[-2:]) if is_matrix else 1, tensor.shape).astype(
        dtype
    )


def on_host(name: str, function: Callable[..., Any], *tensors: Tensor, **options: Any) -> Any:
    """Calls `function` on arrays. The results get the first tensor's device and precision."""
    like = tensors[0]
    dtypes = {"f": like.dtype.to_real(), "c": like.dtype.to_complex()}

    def to_tensor(result: Any) -> Tensor:
        array = np.asarray(result)
        return _C.tensor(array, dtype=dtypes.get(array.dtype.kind), device=like.device)

    arrays = [_as_array(name, tensor) for tensor in tensors]
    with np.errstate(all="ignore"):
        results = function(*arrays, **options)
    return tuple(map(to_tensor, results)) if isinstance(results, tuple) else to_tensor(results)
