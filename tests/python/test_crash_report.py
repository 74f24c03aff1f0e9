"""What `trivet run` prints when a fatal signal ends a program."""

import os
import platform
import re
import signal
import subprocess
import textwrap

import faulty_library
import launcher
import pytest

import trivet

HEADER = """\
import ctypes, os, resource, sys, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
faults = ctypes.CDLL(os.environ["FAULTS"])
"""
# `x` maps a file that has lost its second half, from which a second worker starts.
SHORT_FILE = """
import numpy, torch
x = torch.from_numpy(numpy.memmap("data", "float32", "w+", shape=(2048, 4096)))
os.truncate("data", x.numel() * 2)
"""


class Report:
    def __init__(self, run):
        self.status, self.text = run.returncode, run.stderr
        assert self.text.count("trivet: fatal signal") == 1, self.text
        titles = r"\n(?:Current op|Python stack|Native stack .*|Versions):\n"
        self.signal, self.op, self.python, self.native, self.versions = re.split(titles, self.text)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return faulty_library.build(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def run(library, tmp_path):
    def run_program(source, *options, env=None, **settings):
        (tmp_path / "program.py").write_text(HEADER + textwrap.dedent(source))
        environment = {"FAULTS": str(library)} | (env or {})
        words = ["run", *options, "program.py"]
        return launcher.command(*words, cwd=tmp_path, env=environment, **settings)

    return run_program


def test_a_segmentation_fault_from_ctypes(run):
    report = Report(run("def read():\n    ctypes.string_at(0)\nread()"))
    assert report.status == -signal.SIGSEGV
    assert "SIGSEGV (segmentation fault) in process" in report.signal
    assert "at address 0x0: a null pointer" in report.signal
    assert report.op.strip() == "none"
    assert re.search(r'program.py", line 5 in read\n.*program.py", line 6 in <mod', report.python)
    assert re.search(r"\.so[.\d]*\+0x\w+ ffi_call\n", report.native)
    assert f"Trivet {trivet._C.version}, Python {platform.python_version()}," in report.versions


@pytest.mark.parametrize(
    ("function", "numbers", "cause"),
    [
        ("write_through_null", [signal.SIGSEGV], "a null pointer"),
        ("call_through_null", [signal.SIGSEGV], "a call to an address without code"),
        ("overflow_the_stack", [signal.SIGSEGV], "a stack overflow"),
        ("wreck_the_stack", [signal.SIGSEGV], "a null pointer"),
        ("corrupt_the_heap", [signal.SIGABRT], "SIGABRT"),
        ("trap", [signal.SIGILL, signal.SIGTRAP], "a deliberate trap"),
    ],
)
def test_faults_of_another_library(run, function, numbers, cause):
    report = Report(run(f"faults.{function}()"))
    assert -report.status in numbers
    assert cause in report.text
    assert re.search(rf"libfaults.so\+0x\w+ {function}\b", report.native)
    assert "line 4 in <module>" in report.python


def test_a_stack_overflow_in_a_python_thread(run):
    report = Report(run("threading.Thread(target=lambda: faults.overflow_the_stack()).start()"))
    assert report.status == -signal.SIGSEGV
    assert "a stack overflow" in report.signal
    assert re.search(r"Current thread.*\n.*line 4 in <lambda>", report.python)


def test_foreign_threads_that_fault_at_once_give_one_report(run):
    report = Report(run("import torch\nfaults.fault_in_threads()"))
    assert (report.status, report.op.strip()) == (-signal.SIGSEGV, "none")
    assert "write_through_null" in report.native and "line 5 in <module>" in report.python


def test_a_fault_after_the_interpreter_has_ended(run):
    report = Report(run("import torch\nfaults.fault_at_exit()"))
    assert report.status == -signal.SIGSEGV
    assert "the interpreter has ended" in report.python and "write_through_null" in report.native


@pytest.mark.parametrize(("threads", "mode"), [("1", "eager"), ("2", "eager"), ("2", "graph")])
def test_a_fault_in_a_kernel_names_the_op(run, threads, mode):
    report = Report(run(SHORT_FILE + "x.erf()", "--mode", mode, env={"OMP_NUM_THREADS": threads}))
    assert report.status == -signal.SIGBUS
    assert "a mapped file that is too short" in report.signal
    assert report.op.split()[0] == "erf"
    assert "input  float32 [2048, 4096] on cpu\n  output float32 [2048, 4096] on cpu" in report.op
    assert "line 8 in <module>" in report.python
    assert re.search(r"libtrivet.so\+0x\w+ trivet::", report.native)
    assert f"cpu: {trivet._C.instruction_set()}" in report.versions


def test_a_fault_in_the_backward_pass_names_the_forward_line(run):
    source = """
        import torch
        y = torch.ones(3, device="npu", requires_grad=True).sin()
        y.register_hook(lambda gradient: faults.write_through_null())
        y.sum().backward()
    """
    report = Report(run(source, "--simulate", "Ascend910A"))
    assert re.search(r"in the backward pass of sin, at .*program.py:6", report.op)
    assert "npu: simulated CANN" in report.versions


@pytest.mark.parametrize(
    "source",
    [
        "if not (child := os.fork()): os.abort()\n"
        "print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))",
        "import subprocess\n"
        "print(subprocess.call([sys.executable, '-c', 'import os; os.abort()']))",
    ],
    ids=["forked", "started"],
)
def test_a_child_reports_for_itself(run, source):
    result = run(source)
    assert (result.returncode, result.stdout) == (0, f"{-signal.SIGABRT}\n")
    assert "SIGABRT" in Report(result).signal


def test_a_signal_from_another_process_names_the_sender(run):
    result = run("os.system(f'echo $$; kill -FPE {os.getpid()}; sleep 0.2')")
    assert result.returncode == -signal.SIGFPE
    assert f"sent by process {result.stdout}" in Report(result).signal


@pytest.mark.parametrize(
    ("source", "variables"),
    [("import faulthandler; faulthandler.enable()", {}), ("", {"PYTHONFAULTHANDLER": "1"})],
)
def test_faulthandler_gets_its_turn(run, source, variables):
    report = Report(run(f"{source}\nfaults.write_through_null()", env=variables))
    assert report.status == -signal.SIGSEGV
    assert "Fatal Python error: Segmentation fault" in report.text
    assert "write_through_null" in report.native


def test_the_signal_stays_the_same_if_nobody_reads_the_report(run):
    reader, writer = os.pipe()
    os.close(reader)
    source = "import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.abort()"
    result = run(source, capture_output=False, stdout=subprocess.DEVNULL, stderr=writer)
    os.close(writer)
    assert result.returncode == -signal.SIGABRT


def test_the_report_can_be_turned_off(run):
    result = run("faults.write_through_null()", env={"TRIVET_CRASH_REPORT": "0"})
    assert (result.returncode, result.stderr) == (-signal.SIGSEGV, "")


def test_a_program_that_hangs_shows_its_stacks_on_request(run):
    result = run("os.system(f'kill -s RTMAX-1 {os.getpid()}; sleep 0.2')\nprint('goes on')")
    assert (result.returncode, result.stdout) == (0, "goes on\n")
    assert "line 4 in <module>" in result.stderr


def test_an_exception_in_a_thread_gains_no_frame(run, library, tmp_path):
    result = run("threading.Thread(target=lambda: 1 / 0).start()")
    plain = launcher.python("program.py", cwd=tmp_path, env={"FAULTS": str(library)})
    assert result.stderr == plain.stderr != ""
