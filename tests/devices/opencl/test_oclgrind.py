"""The generated kernels in Oclgrind, a simulator that reports what PoCL's order of threads hides:
data races, barriers that some threads miss, and accesses that are out of bounds or misaligned.

Its check for uninitialized values is off, since it takes a new buffer for a freed one.
"""

import os
import shutil
from pathlib import Path

import pytest
from launcher import ROOT, output_of

PROGRAMS = ROOT / "tests/devices/gpu"
CHECKS = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",
    "OCLGRIND_CHECK_API": "1",
    "OCLGRIND_MAX_ERRORS": "5",
    "TRIVET_OPENCL_WITHOUT": "caching,clblast",
}
COMPILED = {"TRIVET_GPU_INTERPRET": "0"}
# Optimized, the interpreter's kernel has instructions that Oclgrind lacks.
INTERPRETED = {"OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable"}
SMALL_GROUPS = {"OCLGRIND_MAX_WGSIZE": "16"}
long = pytest.mark.skipif(not os.environ.get("TRIVET_LONG_TESTS"), reason="for `make test-opencl`")


@pytest.fixture
def findings(tmp_path):
    """Runs a program with Oclgrind as the only driver, and returns what that has reported."""
    if not (program := shutil.which("oclgrind")):
        pytest.skip("needs Oclgrind")
    libraries = Path(program).resolve().parents[1] / "lib"
    drivers = (libraries / folder / "liboclgrind-rt-icd.so" for folder in ("oclgrind", "."))
    (tmp_path / "oclgrind.icd").write_text(f"{next(filter(Path.exists, drivers))}\n")
    only_driver = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    places = {"OCLGRIND_LOG": str(tmp_path / "log"), "TRIVET_CACHE_DIR": str(tmp_path)}

    def run(*words, variables):
        environment = CHECKS | only_driver | places | variables
        output_of("--device", "opencl", "--strict", *words, env=environment, timeout=1800)
        return (tmp_path / "log").read_text()

    return run


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param(COMPILED | SMALL_GROUPS, id="compiled"),
        pytest.param(INTERPRETED | SMALL_GROUPS, id="interpreted", marks=long),
        pytest.param(COMPILED, id="in groups of 256", marks=long),
    ],
)
def test_every_kind_of_kernel_is_sound(findings, variables):
    assert findings(PROGRAMS / "kernels.py", "miniatures", variables=variables) == ""


@long
@pytest.mark.parametrize("part", ["maps", "pools"])
def test_larger_calls_are_sound(findings, part):
    assert findings(PROGRAMS / "kernels.py", part, variables=COMPILED) == ""
