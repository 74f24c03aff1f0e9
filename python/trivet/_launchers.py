"""What `mpirun` and `srun` tell a process about its place in a job."""

import os
import re
from typing import NamedTuple


class Place(NamedTuple):
    rank: int
    size: int
    local_rank: int  # among the ranks of this host
    local_size: int


# `mpirun` may itself run in a step of Slurm's, so it comes first.
_VARIABLES = (
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    tuple(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""),
)


# The descriptor of a file in which a rank under `mpirun` keeps a byte while it is in the job.
MEMBERSHIP_VARIABLE = "_TRIVET_MEMBERSHIP_FD"


def number_in(variable: str, default: int = -1) -> int:
    text = os.environ.get(variable, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"the variable {variable} must be a whole number, got {text!r}")
    return int(text) if text else default


def note_membership(is_member: bool) -> None:
    if (descriptor := number_in(MEMBERSHIP_VARIABLE)) >= 0:
        os.ftruncate(descriptor, int(is_member))


def _slurm_local_size() -> int:
    """From a list such as "2(x3),1": two tasks on each of three hosts, and one on a fourth."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    sizes = [int(size) for size, repeats in runs for _ in range(int(repeats or 1))]
    host = number_in("SLURM_NODEID", 0)
    return sizes[host] if host < len(sizes) else 1


def place() -> Place | None:
    for rank, size, local_rank, local_size in _VARIABLES:
        if rank in os.environ and size in os.environ:
            on_host = number_in(local_rank, number_in("SLURM_LOCALID", 0))
            neighbors = number_in(local_size, _slurm_local_size())
            return Place(number_in(rank), number_in(size), on_host, neighbors)
    return None


def is_srun() -> bool:
    """Whether Slurm itself has started this rank, and not an `mpirun` in one of its steps."""
    started_by_mpirun = {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_RANK"} & os.environ.keys()
    return "SLURM_STEP_NUM_TASKS" in os.environ and not started_by_mpirun


def slurm_meeting_point() -> dict[str, str]:
    """A step's first host, from a list such as "node[03-05],gpu1", and a port of its own."""
    hosts = os.environ.get("SLURM_STEP_NODELIST")
    if not hosts:
        return {}
    first = re.sub(r"\[(\d+)[^\]]*\]", r"\1", hosts).partition(",")[0]
    step = number_in("SLURM_JOB_ID", 0) * 16 + number_in("SLURM_STEP_ID", 0)
    return {"MASTER_ADDR": first, "MASTER_PORT": str(20000 + step % 10000)}


def variables_for(place: Place) -> dict[str, str]:
    """Under the names that `torchrun` gives them, and those that MindSpore's scripts read."""
    rank, size, local_rank, local_size = map(str, place)
    return {
        "RANK": rank,
        "WORLD_SIZE": size,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE": local_size,
        "RANK_ID": rank,
        "RANK_SIZE": size,
        "DEVICE_ID": local_rank,
    }
