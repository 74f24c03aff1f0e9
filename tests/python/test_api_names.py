"""The names that ordinary PyTorch programs use, by the object that holds them."""

import pkgutil

import pytest

NAMES = {
    "": """
        DoubleTensor FloatStorage FloatTensor LongStorage LongTensor Size __version__ arange argmax
        as_tensor bfloat16 bool cat channels_last chunk complex64 cos cumsum device diag double
        einsum empty enable_grad exp flatten float float16 float32 float64 from_numpy full gather
        hstack inference_mode int int32 int64 isfinite isinf isnan linspace load log long
        manual_seed matmul mean meshgrid multinomial no_grad ones ones_like outer polar pow rand
        randint randn randn_like randperm reshape rsqrt save set_default_tensor_type sigmoid sin
        softmax sort split sqrt stack sum tanh tensor topk tril triu uint8 unsqueeze view_as_complex
        view_as_real where zeros zeros_like
    """,
    "Generator": "manual_seed",
    "Tensor": """
        __add__ __and__ __array__ __array_priority__ __bool__ __deepcopy__ __eq__ __float__
        __format__ __ge__ __getitem__ __gt__ __hash__ __iadd__ __iand__ __imul__ __index__ __int__
        __invert__ __ior__ __isub__ __iter__ __itruediv__ __le__ __len__ __lt__ __matmul__ __mul__
        __ne__ __neg__ __or__ __pow__ __radd__ __reduce_ex__ __repr__ __rmul__ __rpow__ __rsub__
        __rtruediv__ __setitem__ __sub__ __truediv__ add add_ all any argmax argsort backward
        bernoulli_ bmm chunk clamp clone contiguous copy_ cos cpu cuda data detach detach_ device
        dim div div_ double dtype eq exp expand expand_as fill_ flatten float gather grad gt half
        is_cuda is_meta is_xpu item long lt masked_fill max mean min mm movedim mul mul_ narrow ndim
        ne neg new_empty new_tensor new_zeros norm normal_ numel numpy permute pin_memory pow repeat
        requires_grad requires_grad_ reshape shape sigmoid sign sin size softmax split squeeze std
        sub sum t t_ to tolist topk transpose type type_as unbind unsqueeze unsqueeze_ view view_as
        zero_
    """,
    "_utils": """
        _flatten_dense_tensors _rebuild_parameter _rebuild_tensor_v2 _unflatten_dense_tensors
    """,
    "accelerator": "current_accelerator device_count is_available set_device_index",
    "amp": "GradScaler autocast custom_bwd custom_fwd is_autocast_available",
    "autograd": "Variable grad",
    "autograd.Function": "apply",
    "backends.cuda.matmul": "allow_tf32",
    "backends.cudnn": "allow_tf32 benchmark deterministic",
    "cpu.amp": "GradScaler autocast",
    "cuda.amp": "GradScaler autocast custom_bwd custom_fwd",
    "cuda": """
        FloatTensor HalfTensor OutOfMemoryError device_count empty_cache is_available
        is_bf16_supported manual_seed set_device synchronize
    """,
    "hub": "load_state_dict_from_url",
    "linalg": "qr",
    "multiprocessing": "spawn",
    "nn": """
        AdaptiveAvgPool2d AvgPool1d AvgPool2d AvgPool3d BCELoss BCEWithLogitsLoss BatchNorm1d
        BatchNorm2d Conv1d Conv2d Conv3d ConvTranspose2d CrossEntropyLoss DataParallel Dropout
        Embedding GELU GRU GroupNorm Identity InstanceNorm2d L1Loss LSTM LSTMCell LayerNorm
        LeakyReLU Linear MSELoss MaxPool2d ModuleDict MultiheadAttention NLLLoss Parameter
        PixelShuffle RNN ReLU Sigmoid Softmax Tanh Transformer TransformerDecoder
        TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer Upsample
    """,
    "nn.Module": """
        __call__ __delattr__ __getattr__ __repr__ __setattr__ apply children cpu cuda double eval
        forward load_state_dict modules named_buffers named_modules named_parameters parameters
        register_buffer register_forward_hook requires_grad_ state_dict to train zero_grad
    """,
    "nn.ModuleList": "__getitem__ __iter__ append",
    "nn.RNNBase": "flatten_parameters",
    "nn.Sequential": "__getitem__ __iter__ __len__",
    "nn.functional": """
        adaptive_avg_pool2d avg_pool1d avg_pool2d avg_pool3d batch_norm binary_cross_entropy
        binary_cross_entropy_with_logits conv1d conv2d conv3d conv_transpose2d cross_entropy dropout
        embedding gelu grid_sample group_norm instance_norm interpolate l1_loss layer_norm
        leaky_relu linear log_softmax max_pool2d mse_loss multi_head_attention_forward nll_loss
        one_hot pad pairwise_distance pixel_shuffle relu scaled_dot_product_attention sigmoid silu
        smooth_l1_loss softmax
    """,
    "nn.init": """
        calculate_gain constant constant_ kaiming_normal kaiming_uniform_ normal normal_ orthogonal_
        uniform_ xavier_normal_ xavier_uniform_ zeros_
    """,
    "nn.modules.activation": "MultiheadAttention ReLU",
    "nn.modules.container": "ModuleList",
    "nn.modules.conv": "Conv2d",
    "nn.modules.dropout": "Dropout",
    "nn.modules.linear": "Linear NonDynamicallyQuantizableLinear",
    "nn.modules.normalization": "LayerNorm",
    "nn.modules.pixelshuffle": "PixelShuffle",
    "nn.modules.rnn": "GRU LSTM RNN",
    "nn.modules.sparse": "Embedding",
    "nn.modules.transformer": "TransformerEncoder TransformerEncoderLayer",
    "nn.parallel": "data_parallel",
    "nn.utils": "clip_grad_norm_",
    "optim": "Adadelta Adam AdamW LBFGS RMSprop SGD",
    "optim.Optimizer": "load_state_dict state_dict step zero_grad",
    "optim.lr_scheduler": "CosineAnnealingLR ReduceLROnPlateau StepLR",
    "optim.lr_scheduler.LRScheduler": "get_last_lr load_state_dict state_dict step",
    "profiler": "ProfilerActivity profile record_function schedule tensorboard_trace_handler",
    "serialization": "safe_globals",
    "utils": "checkpoint",
    "utils.data": """
        DataLoader Dataset IterableDataset Subset TensorDataset get_worker_info random_split
    """,
    "nn.parallel.DistributedDataParallel": "no_sync",
    "utils.data.distributed.DistributedSampler": "set_epoch",
    "utils.model_zoo": "load_url",
}


def resolves(path):
    try:
        pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return False
    return True


@pytest.mark.parametrize("holder", NAMES)
def test_names_resolve(holder):
    paths = [".".join(filter(None, ["trivet", holder, name])) for name in NAMES[holder].split()]
    assert [path for path in paths if not resolves(path)] == []
