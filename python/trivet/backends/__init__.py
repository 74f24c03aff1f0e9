"""The switches of the libraries that PyTorch uses.

Some of `cuda`'s and `cudnn`'s steer a GPU. The others keep their values, and change no result.
"""

from . import cpu, cuda, cudnn, mha, mkl, mkldnn, mps, openmp, opt_einsum
from ._flags import watch

__all__ = ["cpu", "cuda", "cudnn", "mha", "mkl", "mkldnn", "mps", "openmp", "opt_einsum"]

fp32_precision = "none"


def _set_precision(precision: str) -> None:
    cuda.matmul.fp32_precision = cudnn.conv.fp32_precision = precision


watch(__name__, fp32_precision=_set_precision)
