"""A program that has used the NPU exits cleanly, whatever it leaves behind.

The simulator reports leaks, early frees and calls after finalization on standard error, so a clean
exit leaves nothing else there. `--exit-runs 200` repeats each program, to meet rare timings.
"""

import pytest
from launcher import python

CHIPS = ["Ascend910B4", "Ascend910A", "Ascend310P3"]

NETWORK = """
import atexit, gc, sys, threading, time
import trivet
from trivet import nn

network = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
network.to("npu")
batch = trivet.ones(16, 8, device="npu")
loss = network(batch).sum()
"""

TENSORS_ALIVE = """
class Cycle:
    def __init__(self, device):
        self.me, self.tensor = self, trivet.ones(3, device=device)

    def __del__(self):
        self.tensor += 1

gc.disable()
Cycle("npu:1")
kept = Cycle("npu:7")
loss.itself = loss
sys.late = Cycle("npu")
atexit.register(loss.backward)
"""

WORK_QUEUED = """
for _ in range(300):
    batch = batch.tanh()
"""

DAEMON_THREADS = """
def work(step, started):
    while True:
        step()
        started.set()

large = trivet.ones(256, 256, device="npu")
for step in (lambda: network(batch).sum().backward(), lambda: (large @ large).cpu()):
    started = threading.Event()
    threading.Thread(target=work, args=(step, started), daemon=True).start()
    started.wait()
time.sleep(int(sys.argv[1]) % 10 / 1000)
"""

EXCEPTION = """
def fail(held):
    raise KeyError("on purpose")

fail(network(batch))
"""

ENDINGS = {
    "tensors alive": TENSORS_ALIVE,
    "work queued": WORK_QUEUED,
    "daemon threads": DAEMON_THREADS,
    "exception": EXCEPTION,
    "all at once": TENSORS_ALIVE + DAEMON_THREADS + WORK_QUEUED + EXCEPTION,
}


@pytest.mark.parametrize("name", ENDINGS)
def test_exit_is_clean(name, pytestconfig):
    raises = EXCEPTION in ENDINGS[name]
    for number in range(pytestconfig.getoption("--exit-runs")):
        # glibc then overwrites what is freed, so that a later use of it goes wrong.
        settings = {"TRIVET_SIMULATE": CHIPS[number % len(CHIPS)], "MALLOC_PERTURB_": "165"}
        run = python("-c", NETWORK + ENDINGS[name], number, env=settings)
        notice, *rest = (line for line in run.stderr.splitlines() if not line.startswith(" "))
        traceback = ["Traceback (most recent call last):", "KeyError: 'on purpose'"]
        assert "simulation" in notice, run.stderr
        assert (run.returncode, rest) == ((1, traceback) if raises else (0, [])), run.stderr
