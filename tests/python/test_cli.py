"""The `trivet` command and its import finder."""

import os
import re
import signal
import subprocess
import textwrap

import pytest
from launcher import ROOT, command, output_of, python

REPORT = """
import sys
print(sys.argv, sys.orig_argv[1:], sys.path, __name__, __spec__ and __spec__.name, dir())
print(sys.stdin.read().upper(), file=sys.stderr)
def fail(): raise KeyError("lost")
sys.exit(3) if "--device" in sys.argv else fail()
"""


def run_program(folder, text, *options, **settings):
    (folder / "program.py").write_text(textwrap.dedent(text))
    return output_of(*options, folder / "program.py", **settings).splitlines()


@pytest.mark.parametrize(
    "arguments",
    [
        ["tools/report.py", "a b", "--", "--help"],
        ["tools/report.py", "--device", "cuda"],
        ["-m", "tools.report", "-m", "--version"],
        ["-c", REPORT, "x"],
        ["missing.py"],
        ["-m", "missing"],
    ],
)
def test_program_runs_as_under_python(tmp_path, arguments):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/report.py").write_text(REPORT)
    got = command("run", *arguments, cwd=tmp_path, input="typed")
    want = python(*arguments, cwd=tmp_path, input="typed")
    assert (got.returncode, got.stdout, got.stderr) == (want.returncode, want.stdout, want.stderr)


def test_death_by_signal_is_reported_as_such():
    run = command("run", "-c", "import os, signal; os.kill(os.getpid(), signal.SIGTERM)")
    assert run.returncode == -signal.SIGTERM


def test_help_and_version():
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert command("--version").stdout.startswith(f"trivet {version[1]} ")
    run = command("run", "--help")
    assert (run.returncode, "--device D" in run.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["train.py"], "trivet run train.py"),
        (["run"], "name a script"),
        (["run", "--fast", "train.py"], "unknown option --fast"),
        (["run", "python", "train.py"], "leave that word out"),
        (["run", "--profile", "train.py", "config.py"], "would overwrite 'train.py'"),
        (["run", "--device"], "needs a value"),
        (["run", "--device", "gpu", "train.py"], "unknown device 'gpu'"),
        (["run", "--device=mps", "train.py"], "not available: Trivet has no back end"),
        (["run", "--device=cuda:0", "train.py"], "'cuda:0' is not available"),
    ],
)
def test_misuse_is_explained(arguments, message):
    run = command(*arguments)
    assert run.returncode == 2
    assert message in run.stderr


def test_output_can_be_unbuffered():
    program = "import os; print('seen'); os._exit(0)"
    assert command("run", "-u", "-c", program, env={"PYTHONUNBUFFERED": ""}).stdout == "seen\n"


def test_torch_is_trivet(tmp_path):
    lines = run_program(
        tmp_path,
        """
        import importlib.metadata, importlib.util, sys

        assert importlib.util.find_spec("torch").submodule_search_locations
        version = importlib.metadata.version("torch")
        assert "trivet" not in sys.modules

        import torch.nn.modules.linear
        import torch.utils.model_zoo
        from torch.multiprocessing.spawn import spawn
        import trivet

        assert torch is trivet and torch.__version__ == version
        assert torch.multiprocessing.spawn is spawn
        for name, module in list(sys.modules.items()):
            if name.startswith("torch."):
                assert module is sys.modules[name.replace("torch", "trivet", 1)], name
        assert not torch.cuda.is_available()

        assert importlib.util.find_spec("torch.nothing") is None
        try:
            import torch.nothing.inside
        except ModuleNotFoundError as error:
            print(error)
        """,
    )
    assert lines == [
        "No module named 'torch.nothing': Trivet, which stands in for PyTorch, lacks it"
    ]


def test_a_missing_name_is_said_to_be_lacking(tmp_path):
    lines = run_program(
        tmp_path,
        """
        import torch
        for statement in [
            "torch.nn.functional.nothing",
            "torch.optim.lr_scheduler.Nothing",
            "torch._C._nothing",
            "from torch.nn import Nothing",
            "from torch.onnx.symbolic_helper import nothing",
            "torch.ao.quantization.QuantStub()",
            "torch.ops.aten.nothing",
        ]:
            try:
                exec(statement)
            except Exception as error:
                print(type(error).__name__, "Trivet lacks" in str(error))
        """,
    )
    kinds = ["Attribute"] * 3 + ["Import"] * 2 + ["NotImplemented", "Attribute"]
    assert lines == [f"{kind}Error True" for kind in kinds]


def test_a_module_that_is_out_of_scope_says_so():
    run = command("run", "-c", "import torch.sparse")
    assert "sparse tensors are out of Trivet's scope" in run.stderr


def test_children_get_trivet_and_the_device(tmp_path):
    lines = run_program(
        tmp_path,
        """
        import multiprocessing, os, sys

        def report():
            import torch
            print(torch.__name__, torch.ones(1).cuda().device, flush=True)

        if __name__ == "__main__":
            for method in multiprocessing.get_all_start_methods():
                child = multiprocessing.get_context(method).Process(target=report)
                child.start()
                child.join()
            os.system(f"{sys.executable} -c 'import program; program.report()'")
        """,
        "--device=cpu",
        cwd=tmp_path,
    )
    assert lines == ["trivet cpu"] * 4


def test_program_written_for_cuda_runs_on_the_cpu(tmp_path):
    lines = run_program(
        tmp_path,
        """
        import torch

        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        torch.backends.cudnn.benchmark = True
        torch.cuda.set_device(3)
        torch.cuda.manual_seed_all(1)
        state = torch.cuda.get_rng_state_all()
        first = torch.rand(2, device="cuda:3")
        torch.cuda.set_rng_state_all(state)
        assert torch.equal(first, torch.rand(2, device="npu"))

        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        model = torch.nn.Linear(2, 1).to(torch.accelerator.current_accelerator())
        with torch.cuda.device(0):
            model(torch.cuda.FloatTensor([1, 2])).sum().backward()
        end.record()
        torch.cuda.synchronize()
        assert start.elapsed_time(end) >= 0
        print(model.weight.grad.tolist(), model.weight.device, torch.cuda.get_device_name(0))
        """,
        "--device",
        "cpu",
    )
    assert lines == ["[[1.0, 2.0]] cpu Trivet cpu"]


def test_existing_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'mine'")
    code = "import sys; print(sys.modules['sitecustomize'].MARK)"
    assert output_of("-c", code, env={"PYTHONPATH": str(tmp_path)}) == "mine\n"


def test_nothing_is_shadowed_without_the_launcher():
    code = """
import importlib.util, sys, trivet
trivet.save(trivet.nn.Linear(1, 1), "/dev/null")
print("torch" in sys.modules, importlib.util.find_spec("torch").origin)
"""
    imported, origin = python("-c", code).stdout.split(maxsplit=1)
    assert imported == "False"
    assert origin.endswith("/torch/__init__.py\n")


@pytest.mark.parametrize("words", ["--help", "check --help", "doctor"])
def test_a_reader_that_has_left_is_no_error_to_report(words):
    reading, writing = os.pipe()
    os.close(reading)
    pipes = {"capture_output": False, "stdout": writing, "stderr": subprocess.PIPE}
    run = command(*words.split(), **pipes)
    os.close(writing)
    assert (run.returncode, run.stderr) == (-signal.SIGPIPE, "")
