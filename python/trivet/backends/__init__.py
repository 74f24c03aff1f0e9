"""The switches of the libraries that PyTorch uses and Trivet does not.

Programs set them as a matter of course, so they keep their values, which change no result.
"""

from . import cpu, cuda, cudnn, mha, mkl, mkldnn, mps, openmp, opt_einsum

__all__ = ["cpu", "cuda", "cudnn", "mha", "mkl", "mkldnn", "mps", "openmp", "opt_einsum"]

fp32_precision = "none"
