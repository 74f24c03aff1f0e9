"""Describes the hardware and the software of a run."""

import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

from peers.workers import THREADS, Launcher, megabytes

PACKAGES = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def processor() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    flags = fields.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    generation = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields['model name']} ({generation}, {vectors})"


def versions(launcher: Launcher) -> list[str]:
    found = [f"Python {platform.python_version()}"]
    found.append(f"Trivet {output_of(launcher.trivet, '--version').split()[1]}")
    for package, title in PACKAGES.items():
        found += [f"{title} {each.version}" for each in metadata.distributions(name=package)][:1]
    if launcher.mindspore_python:
        query = "from importlib.metadata import version; print(version('mindspore'))"
        found.append(f"MindSpore {output_of(launcher.mindspore_python, '-c', query)}")
    return found


def describe(launcher: Launcher) -> str:
    memory = round(megabytes("/proc/meminfo", "MemTotal") / 1024)
    return f"{processor()}, {THREADS} threads, {memory} GB; {', '.join(versions(launcher))}."
