"""Trivet: a deep-learning framework with PyTorch's API."""

# The ops shadow builtins here (`max`, `sum`, `float`), so this file holds names and nothing else.
# ruff: noqa: F401, F403

import typing as _typing
from math import e, inf, nan, pi

from . import _C, __config__, _deferred_names, _lazy, autograd, random, return_types, version
from ._autocast import (
    clear_autocast_cache,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_cache_enabled,
    is_autocast_cpu_enabled,
    is_autocast_enabled,
    set_autocast_cache_enabled,
    set_autocast_cpu_dtype,
    set_autocast_cpu_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
    set_autocast_gpu_dtype,
)
from ._C import *
from ._C import (
    Generator,
    OutOfMemoryError,
    Size,
    UntypedStorage,
    bfloat16,
    bool,
    channels_last,
    channels_last_3d,
    complex64,
    complex128,
    contiguous_format,
    default_generator,
    device,
    dtype,
    float16,
    float32,
    float64,
    from_dlpack,
    from_numpy,
    get_default_device,
    get_default_dtype,
    get_num_threads,
    int8,
    int16,
    int32,
    int64,
    is_grad_enabled,
    is_inference_mode_enabled,
    layout,
    memory_format,
    preserve_format,
    set_default_device,
    set_default_dtype,
    set_num_threads,
    strided,
    tensor,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._creation import as_tensor, asarray, from_file, frombuffer, is_storage, is_tensor
from ._functional import _assert, broadcast_shapes, einsum, histogramdd, tensordot, typename  # type: ignore[assignment, no-redef]
from ._limits import finfo, iinfo
from ._norm import norm  # type: ignore[no-redef]
from ._printing import set_printoptions
from ._selection import nonzero, unique, unique_consecutive
from ._settings import (
    are_deterministic_algorithms_enabled,
    get_deterministic_debug_mode,
    get_float32_matmul_precision,
    get_num_interop_threads,
    is_deterministic_algorithms_warn_only_enabled,
    set_deterministic_debug_mode,
    set_float32_matmul_precision,
    set_flush_denormal,
    set_num_interop_threads,
    use_deterministic_algorithms,
)
from ._tensor import Tensor
from ._tensor_types import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
    set_default_tensor_type,
)
from .autograd.anomaly_mode import (
    is_anomaly_check_nan_enabled,
    is_anomaly_enabled,
    set_anomaly_enabled,
)
from .autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from .random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from .version import __version__

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
cfloat, cdouble = complex64, complex128
newaxis = None
legacy_contiguous_format = contiguous_format

if _typing.TYPE_CHECKING:  # A program gets these from `__getattr__`, at their first use.
    from . import (
        accelerator,
        amp,
        backends,
        compiler,
        cpu,
        cuda,
        devices,
        distributed,
        distributions,
        export,
        fft,
        func,
        hub,
        jit,
        library,
        linalg,
        multiprocessing,
        nn,
        npu,
        onnx,
        optim,
        profiler,
        quasirandom,
        serialization,
        signal,
        special,
        testing,
        utils,
    )
    from .accelerator import Event, Stream, get_device_module
    from .amp import GradScaler, autocast
    from .compiler import compile, explain
    from .func import vmap
    from .serialization import load, save

__getattr__ = _lazy.importer(
    __name__,
    {
        "_checks": ["_assert_async", "_check", "_check_*"],
        "_control_flow": ["cond", "while_loop"],
        "_symbolic": ["Sym*", "sym_*"],
        "accelerator": ["Event", "Stream", "get_device_module"],
        "_foreach": ["_foreach_*"],
        "amp": ["autocast", "GradScaler"],
        "func": ["vmap"],
        "compiler": ["compile", "explain"],
        "serialization": ["save", "load"],
        "storage": ["*Storage"],
        "linalg._top_level": _deferred_names.LINALG,
        "signal._top_level": ["*_window"],
        "signal._short_time": ["stft", "istft"],
        "_kernel_spellings": _deferred_names.KERNEL_SPELLINGS,
        "_out_of_scope": _deferred_names.OUT_OF_SCOPE,
        "utils.dlpack": ["to_dlpack"],
    },
)
