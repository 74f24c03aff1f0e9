"""Another home of some functions, from which editors also import `Tensor` and `F` by accident."""

import trivet

from . import Tensor as Tensor
from .nn import functional as F  # noqa: F401

__all__ = """atleast_1d atleast_2d atleast_3d block_diag broadcast_shapes broadcast_tensors
cartesian_prod cdist chain_matmul einsum istft lu meshgrid norm pca_lowrank split stft svd_lowrank
tensordot unique unique_consecutive unravel_index""".split()  # noqa: SIM905

globals().update({name: getattr(trivet, name) for name in __all__})
