"""A world that is never initialized, which is what a program that runs alone finds in PyTorch."""

from enum import Enum
from typing import Any, NoReturn


class ReduceOp(Enum):
    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


class ProcessGroup:
    """For annotations: there is no instance."""


class group:
    WORLD: ProcessGroup | None = None


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return False


is_gloo_available = is_mpi_available = is_nccl_available = is_xccl_available = is_initialized
is_torchelastic_launched = is_initialized


def _needs_a_group(*args: Any, **kwargs: Any) -> NoReturn:
    raise ValueError(
        "Default process group has not been initialized, and Trivet lacks init_process_group"
    )


get_backend = get_process_group_ranks = get_rank = get_world_size = _needs_a_group
all_gather = all_gather_into_tensor = all_gather_object = all_to_all_single = _needs_a_group
all_reduce = barrier = broadcast = broadcast_object_list = reduce = _needs_a_group
