import os
import pickle
import signal
import subprocess
import sys
import threading
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import trivet
import trivet.multiprocessing as mp

fork = mp.get_context("fork")


def in_children(function, *args, nprocs=1):
    mp.start_processes(function, args, nprocs, start_method="fork")


def test_sharing_moves_the_whole_storage():
    base = trivet.arange(6.0)
    view, private = base[2:], trivet.zeros(1)
    assert not base.is_shared()
    assert view.share_memory_() is view
    assert base.is_shared()
    in_children(lambda index: (view.mul_(2), private.add_(1)))
    assert (base.tolist(), private.item()) == ([0, 1, 4, 6, 8, 10], 0)


def test_an_earlier_numpy_view_stays_readable():
    tensor = trivet.ones(100_000)
    array = tensor.numpy()
    tensor.share_memory_().zero_()
    trivet.full((100_000,), 7.0)  # would reuse the old memory, had it been freed
    assert (array == 1).all()


@pytest.mark.parametrize("make", [lambda: trivet.empty(0), lambda: trivet.from_numpy(np.ones(3))])
def test_sharing_empty_and_borrowed_storages(make):
    shared = make().share_memory_()
    assert shared.is_shared()
    assert trivet.equal(shared, make())


def test_a_message_keeps_views_and_parameters():
    base = trivet.arange(6).share_memory_()
    weight = trivet.nn.Parameter(trivet.ones(2)).share_memory_()
    a, b, c = pickle.loads(ForkingPickler.dumps([base[1::2], base.view(2, 3).t(), weight]))
    a.zero_()
    assert b.tolist() == [[0, 0], [0, 4], [2, 0]] == base.view(2, 3).t().tolist()
    assert a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    assert (type(c), c.requires_grad, c.is_shared()) == (trivet.nn.Parameter, True, True)


def test_a_private_tensor_outlives_its_sender():
    queue = fork.SimpleQueue()
    in_children(lambda index: queue.put(trivet.arange(3)))
    assert queue.get().tolist() == [0, 1, 2]


def test_a_pool_maps_tensors():
    with fork.Pool(2) as pool:
        assert [x.item() for x in pool.map(trivet.sum, [trivet.ones(2), trivet.ones(3)])] == [2, 3]


def test_history_cannot_be_sent():
    with pytest.raises(RuntimeError, match="detach"):
        fork.SimpleQueue().put(trivet.ones(1, requires_grad=True) * 2)


def second_fails(index, action):
    return action() if index == 1 else threading.Event().wait()


def test_an_exception_stops_the_other_processes():
    with pytest.raises(mp.ProcessRaisedException, match="ZeroDivisionError") as caught:
        in_children(second_fails, lambda: 1 / 0, nprocs=2)
    assert caught.value.error_index == 1
    assert not mp.active_children()


@pytest.mark.parametrize(
    ("action", "code", "name"),
    [(lambda: os._exit(3), 3, None), (lambda: signal.raise_signal(signal.SIGKILL), -9, "SIGKILL")],
)
def test_an_exit_is_reported(action, code, name):
    with pytest.raises(mp.ProcessExitedException) as caught:
        in_children(second_fails, action, nprocs=2)
    copied = pickle.loads(pickle.dumps(caught.value))
    assert (copied.error_index, copied.exit_code, copied.signal_name) == (1, code, name)


def test_joining_later():
    go = fork.Event()
    context = mp.start_processes(lambda index: go.wait(), join=False, start_method="fork")
    assert not context.join(timeout=0)
    go.set()
    assert context.join()


HOGWILD = """
import trivet
import trivet.multiprocessing as mp

def train(rank, model, ranks, turn):
    with turn:
        model(trivet.ones(2)).backward()
        trivet.optim.SGD(model.parameters(), lr=1).step()
    ranks[rank] = rank + 1

if __name__ == "__main__":
    model, ranks = trivet.nn.Linear(2, 1).share_memory(), trivet.zeros(2)
    trivet.nn.init.zeros_(model.weight)
    mp.spawn(train, (model, ranks, mp.get_context("spawn").Lock()), nprocs=2)
    print(model.weight.tolist(), ranks.tolist())
"""


def test_spawned_processes_train_one_model(tmp_path):
    (tmp_path / "hogwild.py").write_text(HOGWILD)
    result = subprocess.run(
        [sys.executable, tmp_path / "hogwild.py"], capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("[[-2.0, -2.0]] [1.0, 2.0]\n", "")
