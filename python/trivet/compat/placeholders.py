"""Parts of PyTorch's machinery that libraries import or call in passing, and that compute nothing.

They exist only under `trivet run`. A name or a module that Trivet really has comes first.
"""

from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _decorates_nothing(*args: Any, **kwargs: Any) -> Any:
    return lambda function: function


class _Lacking:
    """A class with no instances: annotations and `isinstance` work, and a call is an error."""

    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"Trivet lacks {cls.__name__}")


def _classes(base: type, *names: str) -> dict[str, Any]:
    return {name: type(name, (base,), {}) for name in names}


def _lacking(*names: str) -> dict[str, Any]:
    return _classes(_Lacking, *names)


class _Placement:
    """Says how a DTensor would be spread. Only a DTensor reads it, and there is none."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


_DTENSOR = {
    **_lacking("DTensor", "distribute_tensor"),
    **_classes(_Placement, "Partial", "Replicate", "Shard", "_StridedShard"),
}
_FSDP = _lacking(
    "CPUOffloadPolicy",
    "FSDPModule",
    "FullyShardedDataParallel",
    "MixedPrecisionPolicy",
    "fully_shard",
)
_FUSER_SWITCHES = """
    _jit_override_can_fuse_on_cpu _jit_override_can_fuse_on_gpu _jit_set_profiling_executor
    _jit_set_profiling_mode _jit_set_texpr_fuser_enabled
"""

# The names of each module, which is made here if Trivet has none.
NAMES: dict[str, dict[str, Any]] = {
    "torch._C": {
        # PyTorch's usage statistics.
        "_log_api_usage_once": _nothing,
        # torchvision asks in order to take paths that are written for PyTorch's ONNX exporter.
        "_get_tracing_state": _nothing,
        # torchvision's autocast wrappers. Trivet's ops follow autocast themselves.
        "DispatchKey": SimpleNamespace(AutocastCPU=1, AutocastCUDA=2, AutocastXPU=4),
        "DispatchKeySet": int,
        # They choose among TorchScript's optimizers, and a scripted function runs as it is.
        **dict.fromkeys(_FUSER_SWITCHES.split(), _nothing),
    },
    # Annotations of code that replays CUDA graphs.
    "torch.cuda": _lacking("CUDAGraph", "StreamContext", "graph"),
    # torchvision imports it for shape functions, which only PyTorch's compiler calls.
    "torch._custom_ops": {},
    # It lets `vmap` index by a mapped number, which Trivet's `vmap` does anyway.
    "torch._dynamo._trace_wrapped_higher_order_op": {"TransformGetItemToIndex": nullcontext},
    # torchvision asks before it takes a path that is written for PyTorch's compiler.
    "torch._dynamo.utils": {"is_compile_supported": lambda device_type: False},
    # State-space models take None to mean that they must run their plain loop.
    "torch._higher_order_ops": {},
    "torch._higher_order_ops.associative_scan": {"associative_scan": None},
    # Libraries ask whether a tensor is a tracer's stand-in. None ever is.
    "torch._subclasses": _lacking("FakeTensor"),
    "torch.fx": _lacking("GraphModule", "Proxy"),
    "torch.utils._python_dispatch": {"is_traceable_wrapper_subclass": lambda tensor: False},
    # Training scripts import these beside code that builds extensions or exports for phones.
    "torch.utils.cpp_extension": {
        "CUDA_HOME": None,
        "ROCM_HOME": None,
        **_lacking("BuildExtension", "CUDAExtension", "CppExtension", "load", "load_inline"),
    },
    "torch.utils.mobile_optimizer": _lacking("optimize_for_mobile"),
    # accelerate asks whether an iterable dataset is one of these.
    "torch.utils.data.datapipes": {},
    "torch.utils.data.datapipes.iter": {},
    "torch.utils.data.datapipes.iter.combinatorics": _lacking("ShufflerIterDataPipe"),
    # torchvision imports its quantized models along with the others.
    "torch.ao": {},
    "torch.ao.quantization": _lacking("DeQuantStub", "QuantStub"),
    # Sharding and compression, which libraries import at once and use only if asked to.
    "torch.distributed._composable": {},
    "torch.distributed._composable.fsdp": _FSDP,
    "torch.distributed._functional_collectives": _lacking(
        "all_to_all_single_autograd", "wait_tensor"
    ),
    "torch.distributed.algorithms": {},
    "torch.distributed.algorithms.ddp_comm_hooks": {},
    "torch.distributed.algorithms.ddp_comm_hooks.default_hooks": _lacking(
        "bf16_compress_hook", "bf16_compress_wrapper", "fp16_compress_hook", "fp16_compress_wrapper"
    ),
    "torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook": _lacking(
        "PowerSGDState", "batched_powerSGD_hook", "powerSGD_hook"
    ),
    "torch.distributed.algorithms.join": _lacking("Join"),
    "torch.distributed.device_mesh": _lacking("DeviceMesh"),
    "torch.distributed.fsdp": _FSDP,
    "torch.distributed.fsdp.fully_sharded_data_parallel": _FSDP,
    "torch.distributed.tensor": _DTENSOR,
    "torch.distributed.tensor._utils": _lacking("compute_local_shape_and_global_offset"),
    "torch.distributed.tensor.placement_types": _DTENSOR,
    # transformers imports it at once, and uses it only if asked to.
    "torch.nn.attention.flex_attention": {
        "_DEFAULT_SPARSE_BLOCK_SIZE": 128,
        **_lacking("AuxRequest", "BlockMask", "create_block_mask", "flex_attention"),
    },
    # Rules for PyTorch's ONNX exporter. Trivet's writes the ops that a function is made of.
    "torch.onnx": {"register_custom_op_symbolic": _nothing},
    "torch.onnx.symbolic_helper": {"parse_args": _decorates_nothing},
    "torch.onnx.symbolic_opset11": {},
}
