"""The CUDA back end, on the stand-in for NVIDIA's libraries that stand_in/stand_in.h describes."""

import json
import os
import re
import textwrap
from pathlib import Path

import pytest
from launcher import ROOT, command, python

HERE = Path(__file__).parent
STAND_IN = ROOT / "build/libtrivet_cuda_stand_in.so"
FILES = ("libcuda.so.1", "libnvrtc.so.13", "libcublas.so.13", "libcudnn.so.9")
IS_LONG = os.environ.get("TRIVET_LONG_TESTS") == "1"

PRELUDE = f"""
import contextlib, ctypes, os, sys
import torch, torch.nn.functional as F
from torch import cuda
sys.path.append({str(HERE)!r})
from libraries import agree, batch_norms, normalize, replays, train

def calls(name):
    return ctypes.CDLL({str(STAND_IN)!r}).stand_in_calls(name.encode())

@contextlib.contextmanager
def failing(name, status):
    os.environ["STAND_IN_FAIL"] = f"{{name}}:{{status}}"
    yield
    del os.environ["STAND_IN_FAIL"]

def error_of(action, kind=RuntimeError):
    try:
        action()
    except kind as error:
        return "\\n".join([str(error), *getattr(error, "__notes__", ())])
    raise AssertionError("it raised nothing")
"""


class Machine:
    """One with the stand-in installed."""

    def __init__(self, folder, kernels):
        self.folder = folder
        for name in FILES:
            (folder / name).symlink_to(STAND_IN)
        self.variables = {
            "TRIVET_CUDA_FOLDERS": str(folder),
            "TRIVET_CACHE_DIR": str(folder),
            "STAND_IN_KERNELS": str(kernels),
        }

    def command(self, *words, **variables):
        run = command(*words, env=self.variables | variables)
        assert run.returncode == 0, run.stdout + run.stderr
        return run

    def run(self, program, **variables):
        return self.command("run", "-c", PRELUDE + textwrap.dedent(program), **variables)


@pytest.fixture(scope="session")
def compiled_kernels(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def machine(tmp_path, compiled_kernels):
    if not STAND_IN.exists():
        pytest.skip("needs the CUDA toolkit and cuDNN")
    return Machine(tmp_path, compiled_kernels)


def reason_in_doctor(**variables):
    facts = json.loads(command("doctor", "--json", env=variables).stdout)["facts"]["devices"]
    assert not facts["cuda"]["available"]
    return facts["cuda"]["reason"]


def test_without_a_driver_doctor_says_so(tmp_path):
    assert "cannot load NVIDIA's driver" in reason_in_doctor(TRIVET_CUDA_FOLDERS=str(tmp_path))


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"STAND_IN_GPUS": "0"}, "finds no GPU. Check CUDA_VISIBLE_DEVICES"),
        ({"STAND_IN_FAIL": "cuInit:803"}, "does not start: error 803"),
        ({"STAND_IN_DRIVER": "11080"}, "is for CUDA 11.8"),
        ({"STAND_IN_DRIVER": "12040"}, "cannot load NVRTC"),  # that of CUDA 13 is too new for it
    ],
)
def test_what_is_missing_is_named(machine, variables, reason):
    program = "assert not cuda.is_available(); print(error_of(torch.ones(1).cuda))"
    assert reason in machine.run(program, **variables).stdout


def test_doctor_lists_the_gpus_and_the_libraries(machine):
    facts = json.loads(machine.command("doctor", "--json", STAND_IN_GPUS="2").stdout)["facts"]
    found = facts["devices"]["cuda"]
    assert found["available"] and found["cuda:1"]["name"] == "Stand-in 1"
    assert list(found["versions"]) == ["driver for CUDA", "NVRTC", "cuBLAS", "cuDNN"]


def test_libraries_are_found_in_pips_packages(machine):
    for package, name in zip(("cu13", "cublas", "cudnn"), FILES[1:], strict=True):
        (folder := machine.folder / "site/nvidia" / package / "lib").mkdir(parents=True)
        (machine.folder / name).rename(folder / name)
    program = """
        torch.ones(2, 2).cuda().mm(torch.ones(2, 2).cuda()).cpu()
        assert calls("nvrtcCompileProgram") + calls("cublasCreate_v2") > 0
        assert torch.backends.cudnn.version() > 90000
    """
    paths = {"PYTHONPATH": str(machine.folder / "site"), "LD_LIBRARY_PATH": str(machine.folder)}
    machine.run(program, TRIVET_CUDA_FOLDERS="", **paths)


@pytest.mark.parametrize("capability", ["80", "90"])
def test_the_libraries_agree_with_the_cpu(machine, capability):
    printed = machine.command("run", HERE / "libraries.py", STAND_IN_CAPABILITY=capability).stdout
    assert printed.count("agree") == 5


def test_the_switch_sends_batch_norm_to_cudnn(machine):
    program = """
        torch.backends.cudnn.allow_tf32 = False
        batch_norms()
        replays()
        assert calls("cuGraphLaunch") > 0

        # Between convolutions nothing is copied: the two kernels update the running statistics.
        layer = torch.nn.BatchNorm2d(8).cuda()
        x = F.conv2d(torch.randn(3, 8, 2, 2).cuda(), torch.randn(8, 8, 1, 1).cuda())
        for training in True, False:
            before = calls("cudnnBackendExecute"), calls("cuLaunchKernel")
            F.batch_norm(x, layer.running_mean, layer.running_var, *layer.parameters(), training)
            print(calls("cudnnBackendExecute") - before[0], calls("cuLaunchKernel") - before[1])
    """
    assert machine.run(program, TRIVET_CUDNN_BATCH_NORM="1").stdout == "1 2\n0 2\n"


def test_batch_norm_that_cudnn_declines_gives_the_bits_of_the_default(machine):
    program = """
        torch.manual_seed(0)
        x = torch.randn(3, 8, 2, 2).cuda().requires_grad_()
        for run in normalize, torch.compile(normalize):
            y = run(x)[: x.numel()]
            print(y.tolist(), torch.autograd.grad(y, x, y.detach() ** 2)[0].tolist())
        rewritten = {each.call for each in torch.devices.rewrites()}
        print(sorted(rewritten - {"concat"}), file=sys.stderr)
    """
    default = machine.run(program, STAND_IN_FAIL="cudnnBackendFinalize:3000")
    declined = machine.run(
        program, STAND_IN_FAIL="cudnnBackendFinalize:3000", TRIVET_CUDNN_BATCH_NORM="1"
    )
    assert declined.stdout == default.stdout
    assert (default.stderr, declined.stderr) == ("[]\n", "['batch norm', 'batch norm gradient']\n")


@pytest.mark.parametrize(("capability", "binaries"), [("86", 1), ("190", 0)])
def test_nvrtc_compiles_for_the_gpu_or_below_it_and_only_once(machine, capability, binaries):
    program = """
        assert torch.ones(5000, device="cuda").cpu().sum() == 5000
        print(calls("nvrtcCompileProgram"), calls("nvrtcGetCUBINSize"))
    """
    runs = [
        machine.run(program, STAND_IN_CAPABILITY=capability, STAND_IN_COMPILE="1") for _ in "12"
    ]
    assert [run.stdout for run in runs] == [f"1 {binaries}\n", "0 0\n"]


def test_nvrtc_compiles_the_kernels_of_the_op_cases(machine):
    kernels = machine.folder / "generated"
    idle = {"STAND_IN_IDLE": "1", "TRIVET_KERNEL_DUMP": str(kernels)}
    machine.command("run", HERE / "op_cases.py", "generate", **idle)
    nvrtc = re.search("TRIVET_NVRTC:FILEPATH=(.*)", (ROOT / "build/CMakeCache.txt").read_text())[1]
    run = python(HERE / "nvrtc.py", nvrtc, kernels, timeout=3000)
    assert run.returncode == 0, run.stderr
    count, *kinds = run.stdout.splitlines()
    assert int(count) > 500 and {"map", "reduce", "scan", "gather", "scatter"} < set(kinds)


@pytest.mark.skipif(not IS_LONG, reason="takes minutes; set TRIVET_LONG_TESTS=1")
def test_the_op_cases_agree_with_the_cpu(machine):
    run = command("run", HERE / "op_cases.py", "check", env=machine.variables, timeout=3000)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_gpu_that_is_too_old_for_nvrtc_is_refused(machine):
    run = machine.run("print(error_of(cuda.init))", STAND_IN_CAPABILITY="35")
    assert "cannot compile for this GPU, of compute capability 3.5" in run.stdout


def test_a_gpu_that_cuda_13_has_dropped_gets_cuda_12(machine):
    (machine.folder / "libnvrtc.so.13").unlink()
    run = machine.run("print(error_of(cuda.init))", STAND_IN_CAPABILITY="70")
    assert "nvidia-cudnn-cu12" in run.stdout

    (machine.folder / "libnvrtc.so.12").symlink_to(STAND_IN)
    (machine.folder / "libnvrtc.so.13").symlink_to(ROOT / "build/libtrivet_limited.so")  # no NVRTC
    machine.run("assert cuda.is_available()", STAND_IN_CAPABILITY="70")


def test_the_api_of_cuda_and_of_accelerator(machine):
    program = """
        import threading
        assert cuda.device_count() == 2 and not cuda.is_initialized()
        assert torch.accelerator.current_accelerator().type == "cuda"
        assert not torch.npu.is_available()
        found = cuda.get_device_properties(1)
        assert found == cuda.DeviceProperties("Stand-in 1", 2**30, 108, 8, 0)
        assert cuda.get_device_capability() == (8, 0) and cuda.get_arch_list() == ["sm_80"]
        assert cuda.is_tf32_supported() and cuda.is_bf16_supported(including_emulation=False)
        assert "a cuda device" in error_of(lambda: cuda.set_device("npu:0"), ValueError)

        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        start.record()
        x = torch.arange(3.0).pin_memory().cuda(non_blocking=True) * 2
        end.record()
        assert not end.query() and calls("cuStreamSynchronize") == 0
        assert start.elapsed_time(end) > 0 and end.query()
        with cuda.stream(cuda.Stream(1)):
            y = x.cuda() + 1
        assert (x.is_cuda, str(y.device), cuda.current_device()) == (True, "cuda:1", 0)
        thread = threading.Thread(target=lambda: print((x * x).tolist(), y.tolist()))
        thread.start()
        thread.join()

        assert cuda.memory_reserved(1) == 2**30 - cuda.mem_get_info(1)[0]
        assert cuda.memory_reserved(1) > cuda.memory_allocated(1) > 0
        del y
        cuda.empty_cache()
        assert cuda.mem_get_info(1) == (2**30, 2**30) and torch.accelerator.memory_allocated() > 0

        with torch.profiler.profile() as profile:
            x.exp().cpu()
        assert "Self CUDA time total" in profile.key_averages().table("cuda_time_total")
    """
    assert machine.run(program, STAND_IN_GPUS="2").stdout == "[0.0, 4.0, 16.0] [1.0, 3.0, 5.0]\n"


def test_mindspore_finds_the_gpu(machine):
    program = """
        import mindspore as ms
        assert ms.get_context("device_target") == "GPU"
        ms.set_context(device_target="GPU", mode=ms.GRAPH_MODE)
        convolution = ms.nn.Conv2d(1, 1, 3, stride=2, weight_init="ones")
        y = convolution(ms.ops.ones((1, 1, 4, 4)))
        print(y.asnumpy().tolist(), calls("cudnnBackendExecute"))
    """
    assert machine.run(program).stdout == "[[[[9.0, 6.0], [6.0, 4.0]]]] 1\n"


def test_the_flags_decide_on_tf32_without_starting_the_driver(machine):
    program = """
        torch.backends.cuda.matmul.allow_tf32 = True
        assert "stand_in" not in open("/proc/self/maps").read()
        x = torch.full((64, 64), 1 + 2**-12).cuda()
        eye = torch.eye(64).cuda()
        centre = F.pad(eye[:32, :32, None, None], [1] * 4)
        def rounds():
            convolved = F.conv2d(x[:16].view(2, 32, 4, 4), centre)
            return [y.cpu().max().item() == 1 for y in (x @ eye, convolved)]
        print(rounds())
        torch.set_float32_matmul_precision("highest")
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            print(rounds())
    """
    assert machine.run(program).stdout == "[True, True]\n[False, False]\n"
    assert machine.run(program, NVIDIA_TF32_OVERRIDE="0").stdout == "[False, False]\n" * 2


def test_check_tells_tf32_from_a_fault(machine):
    (machine.folder / "program.py").write_text(
        "import torch\ntorch.nn.Conv2d(64, 64, 1).cuda()(torch.randn(1, 64, 4, 4).cuda()).sum()\n"
    )
    assert "TF32" in machine.command("check", machine.folder / "program.py").stdout


def test_check_repeats_cudnns_batch_norm_on_the_cpu(machine):
    (machine.folder / "program.py").write_text(
        "import ctypes, torch\n"
        "layer = torch.nn.BatchNorm1d(4).cuda()\n"
        "torch.compile(lambda x: layer(x).exp().sum().backward())(torch.randn(5, 4).cuda())\n"
        "assert not torch.devices.rewrites()\n"
        f"assert ctypes.CDLL({str(STAND_IN)!r}).stand_in_calls(b'cudnnBackendExecute') == 2\n"
    )
    run = machine.command("check", machine.folder / "program.py", TRIVET_CUDNN_BATCH_NORM="1")
    assert "passed, with nothing to report" in run.stdout


def test_a_steady_step_is_launched_as_graphs(machine):
    program = """
        names = "cuLaunchKernel", "cudnnBackendExecute", "cuGraphLaunch"
        counts = []
        def counted(step):
            compiled = torch.compile(step)
            return lambda x: counts.append([calls(name) for name in names]) or compiled(x)
        train(counted, 16)
        print(*(after - before for before, after in zip(counts[-5], counts[-1])))
    """
    # Each of four steps has the flush of its backward pass, and that of its end.
    assert machine.run(program).stdout == "0 0 8\n"


@pytest.mark.parametrize(
    "name",
    [
        "cuStreamGetCaptureInfo_v3",
        "cuGraphInstantiateWithFlags",
        "cuGraphExecKernelNodeSetParams_v2",
    ],
)
def test_a_graph_that_fails_is_launched_kernel_by_kernel(machine, name):
    machine.run(f"replays(); assert calls({name!r}) > 0", STAND_IN_FAIL=f"{name}:801")


def test_graphs_are_bounded_in_number(machine):
    program = """
        eye = torch.eye(2).cuda()
        same = torch.compile(lambda a: a @ eye @ eye @ eye @ eye)
        kept = [torch.eye(2).mul(number).cuda() for number in range(300)]
        for number, x in enumerate(kept):
            assert [same(x).cpu()[0, 0].item() for _ in range(4)] == [number] * 4
        assert 0 < calls("cuGraphInstantiateWithFlags") - calls("cuGraphExecDestroy") <= 256
        assert calls("cuGraphExecDestroy") > 0
    """
    machine.run(program)


def test_a_graph_does_not_outlive_its_kernels(machine):
    program = """
        import functools, itertools
        x = torch.ones(4, 4).cuda()
        steady = torch.compile(lambda a: (a @ a).exp() @ a @ a)
        def graphs_after_steps():
            for _ in range(6):
                steady(x)
            return calls("cuGraphInstantiateWithFlags"), calls("cuGraphExecDestroy")
        assert graphs_after_steps() == (1, 0)
        fused = torch.compile(lambda chain: functools.reduce(lambda a, f: f(a), chain, x))
        ops = torch.sin, torch.cos, torch.tan, torch.tanh, torch.erf, torch.log, torch.atan
        for chain in itertools.product(ops, repeat=4):
            fused(chain)
        assert calls("cuModuleLoadData") > 2048 and graphs_after_steps() == (2, 1)
    """
    machine.run(program, STAND_IN_IDLE="1", TRIVET_GPU_INTERPRET="0")


def test_a_graph_does_not_outlive_the_memory_that_a_library_was_given(machine):
    program = """
        eye = torch.eye(2).cuda()
        same = torch.compile(lambda a: a @ eye @ eye @ eye @ eye)
        def replay(x):
            assert all(same(x).cpu().equal(torch.eye(2)) for _ in range(6))
        replay(eye)
        own_segment = torch.empty(2**27, device="cuda")[:4].view(2, 2).copy_(eye)
        replay(own_segment)
        assert (calls("cuGraphInstantiateWithFlags"), calls("cuGraphExecDestroy")) == (2, 0)
        del own_segment
        cuda.empty_cache()
        replay(eye)
        assert (calls("cuGraphInstantiateWithFlags"), calls("cuGraphExecDestroy")) == (2, 1)
    """
    machine.run(program)


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize(
    ("name", "status"),
    [("cudnnCreate", 1001), ("cudnnBackendFinalize", 3000), ("cudnnBackendExecute", 3000)],
)
def test_what_cudnn_declines_is_lowered(machine, name, status, mode):
    program = """
        torch.backends.cudnn.allow_tf32 = False
        twice = lambda x, w: F.conv2d(F.conv2d(x, w).relu(), w).view(2, -1)
        for _ in range(2):
            agree(twice, (2, 4, 5, 5), (4, 4, 2, 2), is_rewritten=True)
    """
    run = machine.run(program, STAND_IN_FAIL=f"{name}:{status}", TRIVET_MODE=mode)
    assert run.stderr.count("slow without cuDNN") == (name == "cudnnCreate")


def test_cudnn_falls_back_if_its_best_heuristics_fail(machine):
    program = """
        torch.backends.cudnn.allow_tf32 = False
        agree(F.conv2d, (2, 4, 5, 5), (4, 4, 2, 2))
    """
    machine.run(program, STAND_IN_NO_HEURISTICS="1")


def test_what_cublas_declines_is_lowered(machine):
    program = """
        for _ in range(3):
            agree(torch.compile(F.linear), (5, 7), (3, 7), (3,), is_rewritten=True)
    """
    machine.run(program, STAND_IN_FAIL="cublasGemmStridedBatchedEx_64:15")


def test_the_driver_and_nvrtc_are_enough(machine):
    for name in FILES[2:]:
        (machine.folder / name).unlink()
    program = """
        agree(F.conv2d, (1, 2, 3, 3), (2, 2, 2, 2), is_rewritten=True)
        print(torch.devices.rewrites()[0].reason, torch.backends.cudnn.is_available())
    """
    run = machine.run(program, STAND_IN_FAIL="cuMemHostAlloc:2")
    assert run.stdout == "cuDNN 9 is not installed False\n"
    assert run.stderr.count("slow without cuBLAS") == 1


def test_exhausted_memory_is_an_exception_and_the_gpu_goes_on(machine):
    program = """
        kept = torch.ones(3).cuda()
        message = error_of(lambda: torch.ones(2**28, device="cuda"), cuda.OutOfMemoryError)
        assert "cannot allocate 1073741824 bytes" in message
        with failing("cuModuleLoadData", 2):
            error_of(kept.sort, cuda.OutOfMemoryError)
        assert kept.sort().values.tolist() == [1, 1, 1]
    """
    machine.run(program)


def test_a_step_with_a_very_large_tensor_frees_nothing(machine):
    program = """
        for _ in range(2):
            torch.empty(2**29, device="cuda")[:1].copy_(torch.ones(1))
        assert (calls("cuMemFree_v2"), calls("cuStreamSynchronize")) == (0, 0)
        cuda.empty_cache()
        assert calls("cuMemFree_v2") == 1
    """
    machine.run(program, STAND_IN_MEGABYTES="4096")


def test_the_driver_and_the_libraries_get_memory_that_the_cache_holds(machine):
    program = """
        torch.backends.cudnn.allow_tf32 = False
        x = torch.ones(2, 2, 2, 2).cuda()
        torch.ones(2**22).cuda()  # leaves room beside x, so that no result lands in `rest`
        def fill_the_gpu():
            rest = torch.empty(cuda.mem_get_info()[0] - 1024, dtype=torch.uint8, device="cuda")
            rest[:1].copy_(torch.ones(1, dtype=torch.uint8))
            assert cuda.mem_get_info()[0] == 0
            return rest
        for first_use, value in (lambda: x + x, 2), (lambda: x @ x, 2), (lambda: F.conv2d(x, x), 8):
            kept = fill_the_gpu()
            assert "0 bytes of the GPU free" in error_of(first_use, cuda.OutOfMemoryError)
            del kept
            assert (first_use().cpu() == value).all()
        assert not torch.devices.rewrites() and calls("cublasGemmStridedBatchedEx_64") == 1
    """
    assert machine.run(program).stderr == ""


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_a_fault_is_an_exception_that_names_the_line(machine, blocking):
    program = """
        x = torch.ones(2, 2, 2, 2).cuda()
        os.environ["STAND_IN_FAULT"] = "1"
        print(error_of(lambda: x.exp().cpu()))
        assert "ILLEGAL_ADDRESS" in error_of(lambda: F.conv2d(x, x).cpu())
    """
    message = machine.run(program, CUDA_LAUNCH_BLOCKING=blocking).stdout
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in message and "cannot use the GPU again" in message
    assert message.startswith("exp: ") if blocking == "1" else "exp" in message.partition("\n")[2]
