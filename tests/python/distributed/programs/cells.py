"""As training.py, for MindSpore."""

import itertools
import sys

import mindspore as ms
import numpy as np
import torch
from mindspore import communication, dataset, nn, ops

communication.init()
rank, size = communication.get_rank(), communication.get_group_size()
ms.set_auto_parallel_context(
    parallel_mode=ms.ParallelMode.DATA_PARALLEL,
    device_num=size,
    gradients_mean=True,
    parameter_broadcast=True,
)
shard = {"num_shards": size, "shard_id": rank}


def check_primitives():
    x = ms.Tensor([rank + 1.0, 2.0])
    assert ops.AllReduce()(x).tolist() == [size * (size + 1) / 2, 2 * size]
    assert ops.AllReduce(ops.ReduceOp.MAX)(x).tolist() == [size, 2]
    assert ops.AllGather()(x).tolist() == [v for each in range(size) for v in (each + 1, 2)]
    assert ops.Broadcast(size - 1)((x,))[0].tolist() == [size, 2]
    shares = ops.ReduceScatter()(ops.arange(size) * (rank + 1))
    assert isinstance(shares, ms.Tensor) and shares.tolist() == [rank * size * (size + 1) // 2]
    assert ms.grad(lambda x: ops.AllReduce()(x).sum())(x).tolist() == [size, size]
    assert nn.DistributedGradReducer([], mean=False)((x,))[0].tolist()[1] == 2 * size
    communication.create_group("alone", [rank])
    assert ops.AllReduce(group="alone")(x).tolist() == x.tolist()


def check_shards_without_a_seed():
    rows = dataset.NumpySlicesDataset(np.arange(40), **shard)
    epochs = [ops.AllGather()(ops.stack([row for (row,) in rows])).tolist() for _ in range(2)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == list(range(40))


def check_a_step_that_tests_its_own_gradients():
    network = nn.Dense(1, 1)
    optimizer = nn.SGD(network.trainable_params())
    step = nn.TrainOneStepWithLossScaleCell(network, optimizer, ms.Tensor(1.0))
    for own, overflows in ((1.0, False), (np.inf if rank == size - 1 else 1.0, True)):
        assert bool(step.get_overflow_status(None, (ms.Tensor([own]),))) == overflows


def train(mode, scales):
    ms.set_context(mode=mode)
    ms.set_seed(rank)
    network = nn.SequentialCell(nn.Dense(6, 8), nn.SyncBatchNorm(8), nn.Tanh(), nn.Dense(8, 2))
    x, y = np.split(np.random.default_rng(0).normal(size=(64, 8)).astype("float32"), [6], 1)
    if scales:
        y[17] = 1e38  # which overflows on one rank alone
    batches = dataset.NumpySlicesDataset((x, y), shuffle=False, **shard).batch(16 // size)
    manager = ms.DynamicLossScaleManager(1024, 2, 100) if scales else None
    optimizer = nn.Momentum(network.trainable_params(), 0.05, 0.9)
    ms.Model(network, nn.MSELoss(), optimizer, loss_scale_manager=manager).train(1, batches)
    state = {each.name: torch.tensor(each.asnumpy()) for each in network.get_parameters()}
    return state | {"scale": torch.tensor(manager.get_loss_scale() if scales else 1.0)}


check_primitives()
check_shards_without_a_seed()
check_a_step_that_tests_its_own_gradients()
ways = itertools.product([ms.PYNATIVE_MODE, ms.GRAPH_MODE], [False, True])
torch.save({way: train(*way) for way in ways}, f"{sys.argv[1]}/{size}-{rank}.pt")
communication.release()
