"""The real libraries on both frameworks, with random weights."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from replay import IS_LONG
from side_by_side import assert_agreement, run_both

# PyTorch's own folders, and those of the packages that only it brings along.
PYTORCH = {"torch", "torchgen", "functorch", "triton", "nvidia", "cuda", "sympy", "networkx"}


@pytest.fixture
def python_without_pytorch(tmp_path):
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name.partition("-")[0] not in PYTORCH:
            (packages / entry.name).symlink_to(entry)
    python = folder / "bin" / Path(sys.executable).name
    probe = subprocess.run([python, "-c", "import torch"], capture_output=True, text=True)
    assert "No module named 'torch'" in probe.stderr
    return python


def test_the_libraries_work_where_pytorch_is_not_installed(tmp_path, python_without_pytorch):
    assert_agreement(*run_both(tmp_path, "vision,text", python=python_without_pytorch))


@pytest.mark.skipif(not IS_LONG, reason="takes minutes: make test-libraries")
@pytest.mark.parametrize("library", ["torchvision", "timm", "transformers"])
def test_architectures(library, tmp_path):
    assert_agreement(*run_both(tmp_path, "architectures", f"^{library}/"))
