from collections.abc import Iterator
from contextlib import contextmanager

from .. import _settings
from ._flags import asks_for_tf32, switch


class _Matmul:
    """Halves are summed in float32, whatever the plain flags allow."""

    _precision = "none"
    allow_fp16_accumulation = False
    allow_fp16_reduced_precision_reduction = True
    allow_bf16_reduced_precision_reduction = True

    @property
    def allow_tf32(self) -> bool:
        return _settings.get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        _settings.set_float32_matmul_precision("high" if allowed else "highest")

    @property
    def fp32_precision(self) -> str:
        return "tf32" if self.allow_tf32 else self._precision.replace("tf32", "ieee")

    @fp32_precision.setter
    def fp32_precision(self, precision: str) -> None:
        self.allow_tf32 = asks_for_tf32(precision)
        self._precision = precision


def _choose_attention() -> None:
    """cuDNN's kernel serves for each of the fused kinds."""
    is_fused = flash_sdp_enabled() or mem_efficient_sdp_enabled() or cudnn_sdp_enabled()
    _settings.set_cuda_switch("cudnn_attention", is_fused)


matmul = _Matmul()

enable_flash_sdp, flash_sdp_enabled = switch(on_change=_choose_attention)
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = switch(on_change=_choose_attention)
enable_cudnn_sdp, cudnn_sdp_enabled = switch(on_change=_choose_attention)
enable_math_sdp, math_sdp_enabled = switch()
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
    return True


def is_flash_attention_available() -> bool:
    return False
