"""Switches that programs set. Trivet's kernels already keep the strictest promise of each: they are
deterministic, multiply float32 in float32, and run one op at a time."""


class _Requested:
    deterministic: bool = False
    warn_only: bool = False
    matmul_precision: str = "highest"
    interop_threads: int = 1


_requested = _Requested()


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    _requested.deterministic, _requested.warn_only = mode, warn_only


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


def get_float32_matmul_precision() -> str:
    return _requested.matmul_precision


def set_num_interop_threads(count: int, /) -> None:
    if count <= 0:
        raise RuntimeError(f"the number of threads must be positive, got {count}")
    _requested.interop_threads = count


def get_num_interop_threads() -> int:
    return _requested.interop_threads
