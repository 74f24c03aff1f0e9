"""What crosses from a loader's workers, and how they fail and end."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import trivet
from trivet.utils.data import DataLoader

PATIENCE = 60  # only a hang takes this long


class Computed:
    def __init__(self, function, length=6):
        self.function = function
        self.length = length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


def load(function, length=6, **options):
    defaults = {"num_workers": 2, "timeout": PATIENCE, "multiprocessing_context": "fork"}
    return DataLoader(
        Computed(function, length), None, collate_fn=lambda x: x, **defaults | options
    )


def at_two(action):
    return lambda index: action() if index == 2 else index


def throw(error):
    raise error


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    gc.collect()
    descriptors = len(os.listdir("/proc/self/fd"))
    yield
    gc.collect()
    assert not multiprocessing.active_children()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def tensors(size):
    base = trivet.arange(size * 24.0).reshape(size, 2, 3, 4)
    dtypes = [trivet.bool, trivet.int16, trivet.bfloat16, trivet.complex64]
    layouts = [base.contiguous(memory_format=trivet.channels_last), base[1:], base.sum(), base[:0]]
    return [*(base.to(dtype) for dtype in dtypes), *layouts, base[..., ::2], base.requires_grad_()]


@pytest.mark.parametrize("size", [2, 3000])
def test_tensors_arrive_whole(size):
    for batch in load(lambda index: tensors(size), 2):
        for got, want in zip(batch, tensors(size), strict=True):
            assert trivet.equal(got, want)
            assert (got.dtype, got.requires_grad) == (want.dtype, want.requires_grad)
            assert got.stride() == want.clone().stride()


def test_kept_batches_are_independent_and_hold_no_descriptors():
    before = len(os.listdir("/proc/self/fd"))
    batches = list(load(lambda i: (trivet.full((20_000,), i), np.full((100, 200), i).T), 40))
    assert len(os.listdir("/proc/self/fd")) <= before + 4
    for index, (tensor, array) in enumerate(batches):
        array += 1
        assert (tensor.add_(1) == index + 1).all()
        assert (array == index + 1).all()


def test_a_view_travels_without_its_dataset():
    data = trivet.zeros(1000, 100)
    assert {row.untyped_storage().nbytes() for row in load(lambda i: data[i])} == {400}


def test_requests_larger_than_a_pipe():
    loader = DataLoader(range(600_000), 200_000, num_workers=1, collate_fn=len, timeout=PATIENCE)
    assert list(loader) == [200_000] * 3


def test_an_error_arrives_in_its_turn_and_the_epoch_goes_on():
    batches = iter(load(at_two(lambda: {}["missing"])))
    assert [next(batches), next(batches)] == [0, 1]
    with pytest.raises(KeyError, match=r"(?s)worker process 0\.\n.*Traceback.*missing"):
        next(batches)
    assert list(batches) == [3, 4, 5]


def local_error():
    class Local(ValueError):
        pass

    return Local("made in a function")


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda: throw(local_error()), ValueError, "made in a function"),
        (lambda: b"\xff".decode(), RuntimeError, "UnicodeDecodeError"),
        (threading.Lock, TypeError, "pickle"),
        (lambda: sys.exit(0), RuntimeError, "exit code 0"),
        (lambda: os._exit(3), RuntimeError, "exit code 3"),
        (lambda: signal.raise_signal(signal.SIGKILL), RuntimeError, "killed by SIGKILL"),
    ],
)
def test_a_failing_worker_gives_an_error(action, kind, message):
    with pytest.raises(kind, match=message):
        list(load(at_two(action)))


def test_a_dead_worker_is_noticed_although_its_child_lives_on():
    release, hold = os.pipe()

    def leave_a_child():
        if os.fork() == 0:
            os.close(hold)
            os.read(release, 1)
        os._exit(4)

    try:
        with pytest.raises(RuntimeError, match="exit code 4"):
            list(load(at_two(leave_a_child)))
    finally:
        os.close(hold)
        os.close(release)


def test_an_error_in_worker_init_fn():
    with pytest.raises(ZeroDivisionError, match="worker process 1"):
        list(load(int, worker_init_fn=lambda worker: 1 / (worker - 1)))


def test_a_stuck_worker_times_out_and_is_stopped():
    with pytest.raises(RuntimeError, match=r"timed out after 0\.1 seconds"):
        list(load(at_two(threading.Event().wait), timeout=0.1))


def test_out_of_order_batches_pass_a_slow_one():
    go = multiprocessing.get_context("fork").Semaphore(0)
    batches = iter(load(lambda index: index if index or go.acquire() else None, in_order=False))
    assert [next(batches) for _ in range(4)] == [1, 3, 4, 5]
    go.release()
    assert list(batches) == [0, 2]


def test_persistent_workers_restart_an_unfinished_epoch():
    loader = load(lambda index: (index, os.getpid()), persistent_workers=True)
    first = list(loader)
    next(iter(loader))
    assert list(loader) == first


def test_persistent_workers_are_replaced_after_a_death():
    loader = load(lambda index: os.getpid(), persistent_workers=True)
    os.kill(next(iter(loader)), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        list(loader)
    assert len(list(loader)) == 6


def test_a_forked_child_leaves_its_parents_workers_alone():
    held = [iter(load(int))]
    child = multiprocessing.get_context("fork").Process(target=held.clear)
    child.start()
    child.join()
    assert (child.exitcode, list(held.pop())) == (0, list(range(6)))


PROGRAM = """
import select
import sys
import trivet
from trivet.utils.data import DataLoader

class Samples:
    def __getitem__(self, index):
        return trivet.full((20_000,), index)

    def __len__(self):
        return 100

if __name__ == "__main__":
    loader = DataLoader(Samples(), num_workers=2, multiprocessing_context=sys.argv[1])
    batches = iter(loader)
    seen = [next(batches) for _ in range(2)]
    try:
        print(*(int(values.max()) for values in seen), flush=True)
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            pass
    except KeyboardInterrupt:
        print(len(list(batches)))
"""


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def program(request, tmp_path):
    """A program in mid-epoch. Its workers hold its output open for as long as they live."""
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", request.param]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        assert process.stdout.readline() == "0 1\n", process.stderr.read()
        yield process


def test_exit_in_the_middle_of_an_epoch(program):
    assert (*program.communicate(timeout=PATIENCE), program.returncode) == ("", "", 0)


def test_workers_die_with_a_killed_parent(program):
    program.kill()
    assert program.communicate(timeout=PATIENCE)[0] == ""


def test_ctrl_c_is_left_to_the_parent(program):
    os.killpg(program.pid, signal.SIGINT)
    assert program.stdout.readline() == "98\n"
    assert (*program.communicate(timeout=PATIENCE), program.returncode) == ("", "", 0)
