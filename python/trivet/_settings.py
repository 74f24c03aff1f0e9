"""Switches that programs set. Only a GPU's libraries heed them: Trivet's own kernels are
deterministic, multiply float32 in float32, and run one op at a time."""

import os
import sys

from . import _C


class _Requested:
    deterministic: bool = False
    cudnn_deterministic: bool = False
    warn_only: bool = False
    matmul_precision: str = "highest"
    interop_threads: int = 1


_requested = _Requested()


def set_cuda_switch(name: str, is_on: bool) -> None:
    """It starts no driver, so a program may still fork or choose its GPUs afterwards."""
    _C.preset_device_option("cuda", name, "1" if is_on else "0")


def _offer_nvidia_packages() -> None:
    roots = [x for x in map(str, sys.path) if x.isprintable() and os.path.isdir(f"{x}/nvidia")]
    _C.preset_device_option("cuda", "python_path", ":".join(roots))


_offer_nvidia_packages()


def use_deterministic_cudnn(mode: bool) -> None:
    _requested.cudnn_deterministic = mode
    set_cuda_switch("deterministic", mode or _requested.deterministic)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    _requested.deterministic, _requested.warn_only = mode, warn_only
    use_deterministic_cudnn(_requested.cudnn_deterministic)


def are_deterministic_algorithms_enabled() -> bool:
    return _requested.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return _requested.warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    names = ("default", "warn", "error")
    if debug_mode not in (*names, 0, 1, 2):
        raise RuntimeError(f"debug_mode must be one of {names} or its index, got {debug_mode!r}")
    level = names.index(debug_mode) if isinstance(debug_mode, str) else debug_mode
    use_deterministic_algorithms(level > 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    return 2 - _requested.warn_only if _requested.deterministic else 0


def set_flush_denormal(mode: bool, /) -> bool:
    """Returns whether denormal numbers can be flushed to zero, which Trivet never does."""
    return False


def set_float32_matmul_precision(precision: str) -> None:
    if precision not in ("highest", "high", "medium"):
        raise RuntimeError(f"precision must be 'highest', 'high' or 'medium', got {precision!r}")
    _requested.matmul_precision = precision
    set_cuda_switch("matmul_tf32", precision != "highest")


def get_float32_matmul_precision() -> str:
    return _requested.matmul_precision


def set_num_interop_threads(count: int, /) -> None:
    if count <= 0:
        raise RuntimeError(f"the number of threads must be positive, got {count}")
    _requested.interop_threads = count


def get_num_interop_threads() -> int:
    return _requested.interop_threads
