"""The `opencl` back end, on the machine's first device, which in CI is PoCL's.

A driver has threads and signal handlers, so each test runs a program.
"""

import json
import os
import re
import textwrap
from pathlib import Path

import pytest
from launcher import ROOT, command, output_of, python

IS_LONG = bool(os.environ.get("TRIVET_LONG_TESTS"))
PROGRAMS = ROOT / "tests/devices/gpu"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trivet/opencl-tests"
# These two of PoCL's options halve the time of a compilation. The kernels are kept between runs.
SETTINGS = {
    "POCL_WORK_GROUP_METHOD": "loops",
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    "TRIVET_CACHE_DIR": str(CACHE),
}
UNOPTIMIZED = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable", "TRIVET_CACHE_DIR": f"{CACHE}/quick"}
long = pytest.mark.skipif(not IS_LONG, reason="for `make test-opencl`")


def run(*words, **variables):
    return output_of("--device", "opencl", *words, env=SETTINGS | variables, timeout=1800)


def printed(code, **variables):
    return run("-c", "import torch\n" + textwrap.dedent(code), **variables).strip()


def kernel_files(folder):
    return {path.name: path.stat().st_ino for path in (folder / "kernels").iterdir()}


@pytest.mark.parametrize("part", ["opcodes", "conversions", "maps"])
def test_arithmetic_agrees_with_the_cpu(part):
    run("--strict", PROGRAMS / "kernels.py", part)


@pytest.mark.parametrize(
    "part", ["reductions", "rows", "indexing", "crowded_scatters", "products", "pools"]
)
def test_kernels_agree_with_the_cpu(part):
    # PoCL takes seconds to optimize a kernel with barriers.
    run("--strict", PROGRAMS / "kernels.py", part, **({} if IS_LONG else UNOPTIMIZED))


def test_large_batched_products():
    run("--strict", PROGRAMS / "kernels.py", "large_products")


@long
def test_a_product_far_into_a_buffer():
    words = ["run", "--device", "opencl", "--strict", PROGRAMS / "kernels.py", "far_products"]
    finished = command(*words, env=SETTINGS)
    if "OutOfMemoryError" in finished.stderr:
        pytest.skip("the device has no buffer of more than 4 GiB")
    assert finished.returncode == 0, finished.stderr


def test_offsets_beyond_32_bits():
    run("--strict", PROGRAMS / "kernels.py", "wide_offsets", POCL_MEMORY_LIMIT="16", **UNOPTIMIZED)


@long
@pytest.mark.parametrize(
    "variables",
    [
        {"TRIVET_GPU_INTERPRET": "0"},
        {"POCL_MAX_WORK_GROUP_SIZE": "32", "TRIVET_OPENCL_WITHOUT": "clblast"},
    ],
    ids=["compiling everything", "small groups and no CLBlast"],
)
def test_kernels_agree_under_other_limits(variables):
    parts = ["opcodes", "maps", "reductions", "rows", "indexing", "products", "pools"]
    run("--strict", PROGRAMS / "kernels.py", *parts, **variables)


def test_some_op_cases():
    output_of(PROGRAMS / "some_cases.py", "opencl", 23, env=SETTINGS)


def test_small_networks_train_without_the_host():
    program = ROOT / "tests/devices/ascend/programs/training.py"
    on_host, on_device = json.loads(run("--strict", program, PYTHONPATH=f"{ROOT}/bench")).values()
    assert on_device == pytest.approx(on_host, rel=1e-4)


@long
@pytest.mark.parametrize("workload", ["resnet50-32", "decoder"])
def test_workload_has_the_losses_of_pytorch(workload):
    words = [ROOT / "bench/run.py", workload, "train", "--seconds=0"]
    expected = json.loads(python(*words).stdout)["values"]
    for mode in ("eager", "graph"):
        found = json.loads(run("--strict", *words, "--device=opencl", f"--mode={mode}"))["values"]
        assert found == pytest.approx(expected, rel=1e-3)


def test_a_new_size_or_scalar_compiles_nothing(tmp_path):
    code = f"""
        import os
        def step(rows, columns, scalar):
            x = torch.ones(rows, columns, device="cuda")
            assert ((x * scalar).sum(1)[0] == columns * scalar).item()
            return len(os.listdir("{tmp_path}"))
        print(step(64, 128, 2.0), step(37, 1001, -0.5), step(3000, 5, 7.0))
    """
    first, *later = printed(code, TRIVET_KERNEL_DUMP=str(tmp_path)).split()
    assert int(first) > 0 and later == [first, first]


def test_the_disk_cache_is_used_and_mends_itself(tmp_path):
    def fill(folder):
        code = "import trivet; print(trivet.full((5000,), 3, device='opencl').cpu().sum().item())"
        assert python("-c", code, env=SETTINGS | {"TRIVET_CACHE_DIR": folder}).stdout == "15000\n"

    fill(tmp_path)
    written = kernel_files(tmp_path)
    fill(tmp_path)
    assert len(written) == 1 and kernel_files(tmp_path) == written

    path = tmp_path / "kernels" / next(iter(written))
    path.write_bytes(damaged := path.read_bytes()[:-100] + bytes(50))
    fill(tmp_path)
    assert path.read_bytes() != damaged and kernel_files(tmp_path).keys() == written.keys()
    fill(path)  # no folder can be made below a file


def test_a_device_without_float64_leaves_that_to_the_host():
    code = """
        x = torch.linspace(0, 1, 5, device="cuda")
        wide = torch.tensor([[1.5, 2**-40]], dtype=torch.float64).cuda()
        print(x.cumsum(0)[-1].item(), wide.t().repeat(1, 2)[[1]].tolist() == [[2**-40] * 2])
        print(any(rewrite.is_host_fallback for rewrite in torch.devices.rewrites()))
        print(wide.sum().item() == 1.5 + 2**-40, torch.devices.rewrites()[-1].is_host_fallback)
    """
    found = printed(code, TRIVET_OPENCL_WITHOUT="float64")
    assert found.split() == ["2.5", "True", "False", "True", "True"]


def test_errors_leave_the_device_usable():
    code = """
        x = torch.arange(4.0, device="cuda")
        try:
            torch.zeros(2**42, device="cuda")
        except torch.OutOfMemoryError:
            print("full")
        try:
            x[torch.tensor([9], device="cuda")].item()
        except IndexError:
            print("outside")
        print(x.sum().item())
    """
    assert printed(code).split() == ["full", "outside", "6.0"]


def test_a_tensor_beyond_the_largest_buffer_names_that_limit():
    code = """
        print(torch.cuda.get_device_properties(0).total_memory)
        try:
            torch.zeros(2**29, dtype=torch.uint8, device="cuda")
            print("it fits")
        except torch.OutOfMemoryError as error:
            print(error)
    """
    # PoCL's largest buffer is a quarter of this GiB. A real GPU ignores the variable.
    memory, outcome = printed(code, POCL_MEMORY_LIMIT="1").splitlines()
    assert (f"fewer than {2**28} bytes, got {2**29}" if int(memory) == 2**30 else "fits") in outcome


def test_events_memory_and_the_profiler():
    code = """
        from torch.profiler import profile
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        x = torch.ones(1000, device="cuda")
        with profile() as profiled:
            start.record()
            x = x.exp()
            end.record()
        end.synchronize()
        [timed] = [event for event in profiled.key_averages() if event.key.endswith("exp")]
        print(x.device, start.elapsed_time(end) > 0, timed.self_device_time_total > 0)
        print(4000 <= torch.cuda.memory_allocated() < 8000)
    """
    assert printed(code).split() == ["opencl:0", "True", "True", "True"]


def test_check_passes_a_program():
    program = ROOT / "tests/cases/optimizers_update_transposed_parameters.py"
    checked = command(
        "check", "--device", "opencl", program, env=SETTINGS | {"CASE_DEVICE": "cuda"}
    )
    assert checked.returncode == 0 and "opencl" in checked.stdout, checked.stdout + checked.stderr


def test_doctor_names_the_device_or_the_reason(tmp_path):
    assert re.search(r"opencl:0 +\S.*free of", command("doctor").stdout)
    no_driver = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    shown = " ".join(command("doctor", env=no_driver).stdout.split())
    assert "opencl unavailable: the loader finds no driver. Install" in shown
    refused = command("run", "--device", "opencl", "-c", "", env=no_driver)
    assert refused.returncode != 0 and "the loader finds no driver" in refused.stderr


def test_a_build_without_the_headers_says_so():
    left_out = {"TRIVET_OPENCL_LIBRARY": str(ROOT / "build/libtrivet_opencl_left_out.so")}
    shown = " ".join(command("doctor", env=left_out).stdout.split())
    assert "opencl unavailable: Trivet was built without OpenCL's headers. Install" in shown
    refused = command("run", "--device", "opencl", "-c", "", env=left_out)
    assert refused.returncode != 0 and "opencl-c-headers" in refused.stderr
