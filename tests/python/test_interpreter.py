"""The GIL, signals, warnings and the exit."""

import subprocess
import sys
import textwrap
import warnings

import pytest

import trivet


def run(*parts):
    program = "import os, signal, threading, trivet\n" + "".join(map(textwrap.dedent, parts))
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_warning_goes_to_the_users_line_and_can_be_an_error():
    with pytest.warns(UserWarning, match="to copy a tensor") as caught:
        trivet.tensor(trivet.ones(1))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.simplefilter("error")
        trivet.tensor(trivet.ones(1))


@pytest.mark.parametrize(
    "step",
    [
        "x @ x",
        "y = x[0] * 2; y.register_hook(lambda g: time.sleep(0.01)); y.sum().backward()",
    ],
    ids=["in a kernel", "in a hook"],
)
def test_the_exit_is_clean_with_daemon_threads_at_work(step):
    program = f"""
        import time
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # the threads ask for the GIL while the interpreter finalizes
        def work():
            x = trivet.ones(200, 200, requires_grad=True)
            while True:
                {step}
                started.set()
        started = threading.Event()
        time.lingering = Lingering()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        print("done")
    """
    assert run(program) == "done"


def test_the_exit_is_clean_with_python_objects_still_held():
    program = """
        import numpy
        trivet.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x).__enter__()
        x = trivet.from_numpy(numpy.ones(3)).requires_grad_()
        x.register_hook(print)
        x.loss, numpy.kept = (x * x).sum(), trivet.from_dlpack(trivet.ones(2).numpy())
        print("done")
    """
    assert run(program) == "done"


# With no switch between threads but at a long call, the signal is sent during the call.
SIGNAL_DURING_NEXT_CALL = """
    import sys
    sys.setswitchinterval(1000)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, ready = trivet.ones(1), threading.Event()
    threading.Thread(target=lambda: (ready.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
"""


def test_ctrl_c_stops_a_long_call_before_it_has_a_result():
    program = """
        results, huge = [], x.expand(2**16, 2**18)
        ready.set()
        try:
            results.extend(map(trivet.sum, [huge], [1]))  # no bytecode runs until this ends
        except KeyboardInterrupt:
            print(results, (x + 1).item())
    """
    assert run(SIGNAL_DURING_NEXT_CALL, program) == "[] 2.0"


def test_the_users_signal_handler_runs_once_and_the_call_completes():
    program = """
        calls = []
        signal.signal(signal.SIGINT, lambda *_: calls.append(1))
        huge = x.expand(2**10, 2**20)
        ready.set()
        total = huge.sum()
        [thread.join() for thread in threading.enumerate()[1:]]
        print(calls, total.item() == 2**30)
    """
    assert run(SIGNAL_DURING_NEXT_CALL, program) == "[1] True"
