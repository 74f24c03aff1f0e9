"""Builds python/faults.c."""

import os
import subprocess
from pathlib import Path


def build(folder):
    source, library = Path(__file__).parent / "python/faults.c", folder / "libfaults.so"
    flags = ["-O0", "-w", "-shared", "-fPIC", "-pthread"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
    return library
