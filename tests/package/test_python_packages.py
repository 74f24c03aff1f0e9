"""The wheel, the source package and a git URL, each in a new environment outside the checkout.

`make test-package` makes the first two, and runs this.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from launcher import ROOT

import trivet

pytestmark = pytest.mark.skipif(
    not os.environ.get("TRIVET_LONG_TESTS"), reason="`make test-package` runs it"
)

# What the manylinux policy lets a wheel take from the system.
ON_EVERY_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so\.\d|ld-linux.*")


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


class Environment:
    """It sees nothing of the checkout, or of the tests' own environment."""

    def __init__(self, folder, requirement):
        self.folder, self.bin = folder, folder / "env/bin"
        subprocess.run([sys.executable, "-m", "venv", self.bin.parent], check=True)
        self.run("pip", "install", requirement)

    def run(self, *command):
        dropped = ("PYTHONPATH", "LD_LIBRARY_PATH")
        variables = {name: value for name, value in os.environ.items() if name not in dropped}
        variables["PATH"] = os.pathsep.join([str(self.bin), os.environ["PATH"]])
        run = subprocess.run(
            list(map(str, command)), cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def check_the_main_job(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        records = np.random.default_rng(0).integers(0, 10, (8, 1 + 3 * 32 * 32), np.uint8)
        for name in ("data_batch_1.bin", "test_batch.bin"):
            records.tofile(self.folder / name)
        flags = ["--data", ".", "--steps", 3, "--batch-size", 4, "--width", 8]
        printed = self.run("trivet", "run", "examples/train_resnet50.py", *flags)
        assert "Accuracy: " in printed
        assert "resnet50.onnx in trivet-infer" in printed


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("a wheel 轮子"), built("*.whl"))


def test_the_wheel_runs_the_main_job(from_wheel):
    from_wheel.check_the_main_job()


def test_the_source_package_runs_the_main_job(tmp_path):
    Environment(tmp_path, built("*.tar.gz")).check_the_main_job()


def test_a_git_url_runs_the_main_job(tmp_path):
    Environment(tmp_path, f"git+{ROOT.as_uri()}").check_the_main_job()


def test_the_wheel_is_small_and_holds_the_whole_package():
    wheel = built(f"trivet-{trivet.version.trivet}-*.whl")
    assert wheel.stat().st_size < 25e6
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "python", text=True).split()
    with zipfile.ZipFile(wheel) as archive:
        assert {*tracked, "trivet/_ops.pyi"} - {*archive.namelist()} == set()


def test_the_wheel_carries_its_libraries(from_wheel):
    (package,) = from_wheel.bin.parent.glob("lib/*/site-packages/trivet")
    binaries = [*package.glob("*.so*"), from_wheel.bin / "trivet-infer"]
    assert package / "libtrivet_npu.so" in binaries
    for binary in binaries:
        for name, found in re.findall(r"(\S+) => (.*)", from_wheel.run("ldd", binary)):
            path = os.path.normpath(found.rpartition(" (")[0])
            assert ON_EVERY_SYSTEM.fullmatch(name) or path == str(package / name), (binary, found)


def test_the_wheel_loads_a_back_end(from_wheel):
    program = "import torch; print(torch.ones(3).npu().sum().item())"
    assert from_wheel.run("trivet", "run", "--simulate", "Ascend910B4", "-c", program) == "3.0\n"


def test_a_type_checker_reads_the_wheel(from_wheel):
    program = "import trivet; reveal_type(trivet.ones(2).relu().numel())"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", from_wheel.bin / "python"]
    assert re.search(r'Revealed type is "(builtins\.)?int"', from_wheel.run(*mypy, "-c", program))
