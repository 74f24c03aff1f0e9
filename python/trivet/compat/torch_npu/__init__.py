"""torch_npu, PyTorch's adapter for Ascend. `torch.npu` is there with or without this import."""

from ... import _lazy
from ... import npu as npu
from ..finder import TORCH_VERSION as __version__  # noqa: F401

__getattr__ = _lazy.importer(__name__, {})
