"""Ctrl-C, and the exit. bench/stress.py measures how soon Ctrl-C is answered."""

import textwrap

import pytest
from launcher import command


def run(mode, *parts):
    program = "\n".join(
        ["import os, signal, sys, threading, time, torch", *map(textwrap.dedent, parts)]
    )
    done = command("run", "--mode", mode, "-c", program)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


STEPS = {
    "in a kernel": "(x @ x)[0, 0].item()",
    "in a hook": "y = x[0] * 2; y.register_hook(lambda g: time.sleep(0.01)); y.sum().backward()",
    "in a conversion": "torch.conv2d(x.data[None], torch.ones(8, 1, 1, 1)).numpy()",
    "in an import": "sys.modules['numpy'] = Slow('numpy'); started.set(); x.data.numpy()",
}


@pytest.mark.parametrize("step", STEPS)
def test_the_exit_is_clean_with_daemon_threads_at_work(step, mode):
    program = f"""
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # the threads ask for the GIL while the interpreter finalizes
        class Slow(type(sys)):
            def __getattr__(self, name):
                while True:
                    time.sleep(0.001)
        @{"torch.compile" if mode == "graph" else "torch.compiler.disable"}
        def work():
            x = torch.ones(200, 200, requires_grad=True)
            while True:
                {STEPS[step]}
                started.set()
        started = threading.Event()
        time.lingering = Lingering()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        print("done")
    """
    assert run(mode, program) == "done"


# With no switch between threads but at a long call, the signal is sent during the call.
SIGNAL_DURING_NEXT_CALL = """
    sys.setswitchinterval(1000)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, ready = torch.ones(1), threading.Event()
    threading.Thread(target=lambda: (ready.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
"""

# Each would take many seconds. The calls of the last two are too short to look for Ctrl-C.
LONG_CALLS = {
    "one kernel": "call = [torch.sum, x.expand(2**18, 2**18), 1]",
    "a backward pass": """
        y = x.requires_grad_()
        for _ in range(20_000):
            y = y.expand(2**21)[:1]
        call = [torch._C.run_backward, (y,), (), (), False, False]
    """,
    "a recurrent layer": """
        weights = [torch.zeros(2048, 1), torch.zeros(2048, 2048)]
        inputs = [x.expand(8192, 1, 1), torch.zeros(1, 1, 2048), weights]
        call = [torch.rnn_tanh, *inputs, False, 1, 0, False, False, False]
    """,
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_before_it_has_a_result(name, mode):
    program = """
        results = []
        (x + 1).item()
        try:
            ready.set()
            results.extend(map(call[0], *zip(call[1:])))  # no bytecode runs until this ends
        except KeyboardInterrupt:
            print(results, (x + 1).item())
    """
    assert run(mode, SIGNAL_DURING_NEXT_CALL, LONG_CALLS[name], program) == "[] 2.0"


def test_the_users_signal_handler_runs_once_and_the_call_completes(mode):
    program = """
        calls = []
        signal.signal(signal.SIGINT, lambda *_: calls.append(1))
        huge = x.expand(2**10, 2**20)
        ready.set()
        total = huge.sum().item()
        [thread.join() for thread in threading.enumerate()[1:]]
        print(calls, total == 2**30)
    """
    assert run(mode, SIGNAL_DURING_NEXT_CALL, program) == "[1] True"
