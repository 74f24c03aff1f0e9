"""Importing this makes CUDA mean the NPU, unless `trivet run --device` has given it a meaning."""

from .... import Tensor, npu
from ....accelerator import _choice

if not _choice.is_redirected():
    npu.init()
    _choice.redirect("npu")
setattr(Tensor, "is_cuda", Tensor.is_npu)  # noqa: B010
