"""What programs print about the framework's build."""

from . import _C


def show() -> str:
    from .backends.cpu import get_cpu_capability

    return f"Trivet {_C.version}\n  - CPU capability usage: {get_cpu_capability()}\n"


def parallel_info() -> str:
    return f"Trivet's own thread pool\n\tget_num_threads() : {_C.get_num_threads()}\n"
