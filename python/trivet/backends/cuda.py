from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from ._flags import switch

matmul = SimpleNamespace(
    allow_tf32=False,
    fp32_precision="none",
    allow_fp16_accumulation=False,
    allow_fp16_reduced_precision_reduction=True,
    allow_bf16_reduced_precision_reduction=True,
)

enable_flash_sdp, flash_sdp_enabled = switch()
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = switch()
enable_math_sdp, math_sdp_enabled = switch()
enable_cudnn_sdp, cudnn_sdp_enabled = switch()
allow_fp16_bf16_reduction_math_sdp, fp16_bf16_reduction_math_sdp_allowed = switch(False)


@contextmanager
def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> Iterator[None]:
    def switch_to(*flags: bool) -> None:
        setters = enable_flash_sdp, enable_math_sdp, enable_mem_efficient_sdp, enable_cudnn_sdp
        for set_flag, flag in zip(setters, flags, strict=True):
            set_flag(flag)

    before = (
        flash_sdp_enabled(),
        math_sdp_enabled(),
        mem_efficient_sdp_enabled(),
        cudnn_sdp_enabled(),
    )
    switch_to(enable_flash, enable_math, enable_mem_efficient, enable_cudnn)
    try:
        yield
    finally:
        switch_to(*before)


def is_built() -> bool:
    return False


is_flash_attention_available = is_built
