"""MindSpore's API over Trivet's tensors and ops. `trivet run` makes `mindspore` name it."""

# ruff: noqa: F401, F403

from ... import _lazy
from ..finder import MINDSPORE_VERSION as __version__
from . import common, context
from .common import dtype
from .common.dtype import *
from .common.parameter import Parameter, ParameterTuple
from .common.seed import get_seed, set_seed
from .common.tensor import Tensor, from_numpy, is_tensor, tensor
from .context import GRAPH_MODE, PYNATIVE_MODE, get_context, set_context, set_device

__getattr__ = _lazy.importer(
    __name__,
    {
        "common.api": ["jit", "ms_function"],
        "ops": ["grad", "value_and_grad"],
        "amp": ["*LossScaleManager"],
        "train": ["Model", "Callback", "CheckpointConfig", "ModelCheckpoint", "*Monitor"],
        "train.serialization": [
            "export",
            "load",
            "load_checkpoint",
            "load_param_into_net",
            "save_checkpoint",
        ],
    },
)
