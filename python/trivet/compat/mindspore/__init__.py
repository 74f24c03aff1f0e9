"""MindSpore's API over Trivet's tensors and ops. `trivet run` makes `mindspore` name it."""

# ruff: noqa: F401, F403

from ... import (
    Generator,
    _lazy,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from ... import no_grad as _no_grad
from ..finder import MINDSPORE_VERSION as __version__
from . import common, context
from .common import dtype
from .common.dtype import *
from .common.parameter import Parameter, ParameterTuple
from .common.seed import get_seed, set_seed
from .common.tensor import Tensor, from_numpy, is_tensor, tensor
from .context import (
    COMPATIBLE,
    GRAPH_MODE,
    LAX,
    PYNATIVE_MODE,
    STRICT,
    get_context,
    get_current_device,
    set_context,
    set_deterministic,
    set_device,
)
from .parallel import (
    ParallelMode,
    get_auto_parallel_context,
    reset_auto_parallel_context,
    set_algo_parameters,
    set_auto_parallel_context,
)

__getattr__ = _lazy.importer(
    __name__,
    {
        "common.api": [
            "jit",
            "jit_class",
            "JitConfig",
            "*_inline",
            "ms_class",
            "ms_function",
            "constexpr",
            "mutable",
            "recompute",
            "set_recursion_limit",
        ],
        "ops": ["grad", "value_and_grad", "get_grad", "jacfwd", "jacrev", "jvp", "vjp", "vmap"],
        "amp": ["*LossScaleManager", "build_train_network"],
        "train": [
            *("Model", "*Callback", "RunContext", "CheckpointConfig", "ModelCheckpoint"),
            *("*Monitor", "History", "EarlyStopping", "LearningRateScheduler", "ReduceLROnPlateau"),
        ],
        "train.metrics": [
            *("Metric", "*Accuracy", "Loss", "MAE", "MSE", "Precision", "Recall", "F1", "Fbeta"),
            *("get_metric_fn", "rearrange_inputs", "Perplexity", "ConfusionMatrix", "ROC", "auc"),
        ],
        "train.dataset_helper": ["DatasetHelper", "connect_network_with_dataset", "data_sink"],
        "train.train_thor": ["ConvertModelUtils"],
        "profiler": ["Profiler"],
        "runtime": ["run_check"],
        "train.serialization": [
            "async_ckpt_thread_status",
            "export",
            "load",
            "load_checkpoint",
            "load_param_into_net",
            "save_checkpoint",
        ],
    },
)
