"""Collects the facts. A name that ends in `_bytes` is a size, and None is no limit."""

import os
import platform
import re
import resource
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import trivet

from .. import _C
from .secrets import without_logins, without_secrets
from .worker import Worker, WorkerLost

Facts = dict[str, Any]  # each value is a string, a number, a bool, None, or more of these

_PACKAGES = [
    "numpy",
    "safetensors",
    "tqdm",
    "pillow",
    "torchvision",
    "transformers",
    "mpi4py",
    "mpich",
]
_VARIABLES = re.compile(
    r"(TRIVET|ASCEND|ACL|HCCL|MS|TORCH|PYTORCH|CUDA|CUDNN|CUBLAS|NVIDIA|NCCL|OCL|OPENCL|POCL"
    r"|OMP|MKL|OPENBLAS|LD|MALLOC|LC|HF|MASTER|MPIR|UCX|FI)_.*|PYTHON.*|(?i:(http|https|all|no)_proxy)"
    r"|PATH|HOME|TMPDIR|LANG|GLIBC_TUNABLES|XDG_CACHE_HOME|VIRTUAL_ENV|CONDA_PREFIX"
    r"|RANK|LOCAL_RANK|WORLD_SIZE|RANK_ID|RANK_SIZE|RANK_TABLE_FILE|DEVICE_ID"
)
_SECONDS_TO_START_A_DRIVER = 120
_NO_LIMIT = 2**62  # the first version of cgroups gives a number near 2**63


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _field(path: str, name: str) -> str | None:
    """From a file of "name: value" lines."""
    found = re.search(rf"^{name}\s*:\s*(.*)", _read(path), re.MULTILINE)
    return found[1] if found else None


def cgroup_limit(
    controller: str,
    files: tuple[str, str],
    membership: str | Path = "/proc/self/cgroup",
    root: str | Path = "/sys/fs/cgroup",
) -> int | None:
    """The tightest on this process's group and its ancestors. `files` has each version's name."""
    limits = []
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount, name = (Path(root, controller), files[0]) if controllers else (Path(root), files[1])
        # A container sees its own group at the mount's root, whatever the path says.
        for folder in (Path(group), *Path(group).parents):
            text = _read(mount / folder.relative_to("/") / name).strip()
            if text.isdigit() and int(text) < _NO_LIMIT:
                limits.append(int(text))
    return min(limits, default=None)


def _software() -> Facts:
    facts: Facts = {
        "trivet": _C.version,
        "trivet_folder": os.path.dirname(trivet.__file__),
        "python": platform.python_version(),
        "python_program": sys.executable,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "c_library": " ".join(platform.libc_ver()).strip() or "unknown",
    }
    for package in _PACKAGES:
        for installed in metadata.distributions(name=package):
            facts.setdefault(package, installed.version)
    return facts


def _processor() -> Facts:
    return {
        "name": _field("/proc/cpuinfo", "model name") or platform.machine(),
        "instruction_set": _C.instruction_set(),
        "instruction_sets_offered": ", ".join(_C.instruction_sets()),
        "cores": os.cpu_count(),
        "cores_allowed": len(os.sched_getaffinity(0)),
        "cgroup_core_quota": _C.cgroup_core_limit(),
        "threads": trivet.get_num_threads(),
    }


def _space(name: str, folder: str) -> Facts:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return {f"{name}_bytes": 0}
    return {f"{name}_bytes": usage.total, f"free_{name}_bytes": usage.free}


def _memory() -> Facts:
    facts: Facts = {"total_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")}
    if available := _field("/proc/meminfo", "MemAvailable"):
        facts["free_bytes"] = int(available.split()[0]) * 1024
    facts["cgroup_limit_bytes"] = cgroup_limit("memory", ("memory.limit_in_bytes", "memory.max"))
    try:
        temporary_folder = tempfile.gettempdir()
    except FileNotFoundError:  # none can be written to
        temporary_folder = ""
    return facts | _space("shared_memory", "/dev/shm") | _space("temporary_files", temporary_folder)


def _process() -> Facts:
    facts: Facts = {"user": os.geteuid()}
    # A card's device files belong to a group.
    facts["groups"] = ", ".join(map(str, sorted({os.getegid(), *os.getgroups()})))
    for name, kind in {
        "address_space_bytes": resource.RLIMIT_AS,
        "data_bytes": resource.RLIMIT_DATA,
        "stack_bytes": resource.RLIMIT_STACK,
        "locked_memory_bytes": resource.RLIMIT_MEMLOCK,
        "file_size_bytes": resource.RLIMIT_FSIZE,
        "core_file_bytes": resource.RLIMIT_CORE,
        "open_files": resource.RLIMIT_NOFILE,
        "processes": resource.RLIMIT_NPROC,
    }.items():
        limit, _ = resource.getrlimit(kind)
        facts[name] = None if limit == resource.RLIM_INFINITY else limit
    return facts | {"cgroup_processes": cgroup_limit("pids", ("pids.max", "pids.max"))}


def _unavailable(reason: object) -> Facts:
    reason = re.sub(r"^the device '\w+' is not available: ", "", str(reason))
    return {"available": False, "reason": without_logins(reason)}


def _describe_device(device: trivet.device) -> Facts:
    try:
        properties = _C.device_properties(device)
    except RuntimeError as error:
        return _unavailable(error)
    return {
        "available": True,
        "name": properties.name + " (simulated)" * properties.is_simulated,
        "total_bytes": properties.total_bytes,
        "free_bytes": properties.free_bytes,
    }


def _describe_back_end(kind: str) -> Facts:
    versions = _C.backend_versions(kind)
    if versions is None:
        return _unavailable("this build has no back end for it")
    # With none to count, opening the first tells why.
    names = [f"{kind}:{index}" for index in range(_C.device_count(kind))]
    devices = {name: _describe_device(trivet.device(name)) for name in names}
    facts = {"available": any(device["available"] for device in devices.values())}
    facts = facts if devices else _describe_device(trivet.device(kind, 0))
    return facts | ({"versions": versions} if versions else {}) | devices


def devices() -> Facts:
    facts: Facts = {"cpu": {"available": True}}
    for kind in _C.accelerator_types():
        with Worker(_SECONDS_TO_START_A_DRIVER) as worker:
            try:
                facts[kind] = worker.call(_describe_back_end, kind)
            except (WorkerLost, RuntimeError) as error:
                facts[kind] = _unavailable(f"while its driver was starting, {error}")
    return facts


def _environment() -> Facts:
    names = sorted(filter(_VARIABLES.fullmatch, os.environ))
    return {name: without_secrets(name, os.environ[name]) for name in names}


def collect() -> Facts:
    return {
        "software": _software(),
        "processor": _processor(),
        "memory": _memory(),
        "process": _process(),
        "devices": devices(),
        "environment": _environment(),
    }
