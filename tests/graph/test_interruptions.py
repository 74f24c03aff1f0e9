"""Exceptions, signals, threads, forks and exits that meet calls which still wait."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from launcher import output_of

import trivet
from trivet._C import is_recording


def throw(x):
    raise ValueError


def interrupt(x):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("fail", "error"),
    [
        (throw, ValueError),
        (lambda x: x @ trivet.ones(5), RuntimeError),
        (lambda x: x[trivet.tensor([9])], IndexError),
        (lambda x: x.long() // 0, RuntimeError),
        (lambda x: trivet.ones(1 << 46), RuntimeError),
        (interrupt, KeyboardInterrupt),
        (lambda x: sys.exit(), SystemExit),
    ],
)
def test_an_exception_leaves_tensors_as_eager_mode_does(fail, error):
    x, kept = trivet.zeros(2), []

    @trivet.compile
    def f():
        x.add_(1)
        kept.append(x * 3)
        trivet.compile(fail)(x)
        x.add_(100)

    with pytest.raises(error):
        f()
    assert not is_recording()
    assert (x.tolist(), kept[0].tolist()) == ([1, 1], [3, 3])


def test_an_exception_in_backward_keeps_the_gradients_so_far():
    def f():
        early, late = (trivet.ones(2, requires_grad=True) for _ in range(2))
        hidden = early * 2
        hidden.register_hook(throw)
        with pytest.raises(ValueError):
            (hidden * late).sum().backward()
        return early.grad, late.grad.tolist()

    assert trivet.compile(f)() == f() == (None, [2, 2])


def test_ctrl_c_at_any_moment_loses_no_call():
    program = """
import signal, torch
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
first, second = torch.zeros(100_000), torch.zeros(100_000)

@torch.compile
def count():
    signal.setitimer(signal.ITIMER_REAL, delay)
    while True:
        for _ in range(20):
            first.add_(1)
            second.copy_(first.flip(0))
        second[0].item()

for delay in (0.001, 0.003, 0.01, 0.03, 0.08):
    second.copy_(first)
    try:
        count()
    except KeyboardInterrupt:
        print((first - second).unique().tolist() in ([0], [1]), len(first.unique()))
"""
    assert output_of("-c", program).split() == ["True", "1"] * 5


def test_a_failed_flush_poisons_what_it_did_not_write():
    program = """
import os, resource, torch
torch.set_num_threads(1)
before, after, other = torch.zeros(2), torch.zeros(2), torch.zeros(2)
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * os.sysconf("SC_PAGE_SIZE") + (200 << 20), -1))

@torch.compile
def f():
    before.add_(1)
    large = torch.ones(200 << 20)
    after.add_(1)
    return large

for action in f, after.tolist, after.sin:
    try:
        action()
    except RuntimeError as error:
        print(type(error).__name__, "never computed" in str(error))
print(before.sum().item(), other.sum().item(), after.fill_(3).sum().item())
"""
    assert output_of("-c", program).splitlines() == [
        "OutOfMemoryError False",
        "RuntimeError True",
        "RuntimeError True",
        "2.0 0.0 6.0",
    ]


def test_another_thread_reads_and_overwrites_in_order():
    @trivet.compile
    def f(x):
        with ThreadPoolExecutor(1) as other:
            y = x + 1
            seen = other.submit(lambda: (is_recording(), y.tolist())).result()
            z = x * 5
            other.submit(x.zero_).result()
        return seen, z.tolist(), x.tolist()

    assert f(trivet.ones(1)) == ((False, [2]), [5], [0])


def test_threads_train_at_once():
    def train(seed, decorate, start):
        generator = trivet.Generator().manual_seed(seed)
        x = trivet.randn(300, 128, generator=generator)
        w = trivet.randn(128, 128, generator=generator).requires_grad_()
        start.wait()
        for _ in range(10):
            decorate(lambda: (x @ w).tanh().square().mean().backward())()
            decorate(lambda: w.data.sub_(w.grad))()
        return w

    start = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        modes = [trivet.compile] * 3 + [trivet.compiler.disable]
        results = list(pool.map(train, range(4), modes, [start] * 4))
    for seed, got in enumerate(results):
        want = train(seed, trivet.compiler.disable, threading.Barrier(1))
        trivet.testing.assert_close(got, want)


def test_forks_see_waiting_results_while_another_thread_flushes():
    program = """
import os, threading, torch

def work():
    x = torch.ones(300, 300)
    while True:
        torch.compile(lambda: (x @ x).sin())()

threading.Thread(target=work, daemon=True).start()
for step in range(20):
    mine = torch.ones(3) * step
    if (child := os.fork()) == 0:
        os._exit(int((mine + 1).sum().item()))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    printed = output_of("--mode", "graph", "-c", program)
    assert printed.split() == [str(3 * (step + 1)) for step in range(20)]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_loader_workers(start, tmp_path):
    (tmp_path / "load.py").write_text(f"""
import torch
from torch.utils.data import DataLoader, TensorDataset

def collate(items):
    return torch._C.is_recording(), torch.stack([item[0] for item in items]) + 1

if __name__ == "__main__":
    data = TensorDataset(torch.arange(4) * 10)
    options = dict(num_workers=2, collate_fn=collate, multiprocessing_context="{start}")
    print([(mode, (batch * 2).tolist()) for mode, batch in DataLoader(data, 2, **options)])
""")
    printed = output_of("--mode", "graph", tmp_path / "load.py")
    assert printed == "[(True, [2, 22]), (True, [42, 62])]\n"


def test_exit_with_waiting_calls_and_threads_inside_regions():
    program = """
import os, sys, threading, time, torch

class Reporter:
    def __del__(self, sleep=time.sleep, write=os.write):
        sleep(0.05)  # the threads wake up, and find that the interpreter is ending
        write(1, b"%.1f" % (self.value + 1).item())

def forever(action):
    while True:
        action()

x = torch.ones(300, 300)
for action in lambda: (x @ x)[0, 0].item(), lambda: time.sleep(0.001):
    threading.Thread(target=torch.compile(forever), args=[action], daemon=True).start()
time.sleep(0.05)
sys.reporter = Reporter()
sys.reporter.value = torch.ones(()) * 2
"""
    assert output_of("--mode", "graph", "-c", program) == "3.0"
