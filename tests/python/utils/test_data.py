"""Datasets, samplers, collation and the loader's order, against PyTorch's from the same seed."""

import collections
import inspect
import random
import types

import numpy as np
import pytest
import torch
from oracle import assert_same_error, dtype_name

import trivet

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Pair = collections.namedtuple("Pair", "left right")


def plain(value):
    """A nested value in a form that compares across frameworks, containers' types included."""
    if isinstance(value, (torch.Tensor, trivet.Tensor)):
        return dtype_name(value), tuple(value.shape), value.is_contiguous(), value.tolist()
    if isinstance(value, np.ndarray):
        return value.dtype, value.flags.writeable, value.tolist()
    if isinstance(value, collections.abc.Mapping):
        return type(value), [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, (list, tuple, collections.deque)):
        return type(value), [plain(item) for item in value]
    return value


def assert_agree(run):
    """`run` takes a framework and its utils.data, and must leave the same generator state too."""

    def outcome(t):
        t.manual_seed(3)
        return plain([run(t, t.utils.data), t.rand(2)])

    assert outcome(trivet) == outcome(torch)


def epochs(iterable):
    return [list(iterable), list(iterable), len(iterable)]


def seeded(t):
    return t.Generator().manual_seed(5)


def table(t, rows=11):
    images = t.arange(rows * 2.0).reshape(rows, 1, 2).expand(-1, 3, -1)
    return t.utils.data.TensorDataset(images, t.arange(rows))


def stream(t, lengths=(7, 2, 5)):
    class Stream(t.utils.data.IterableDataset):
        def __iter__(self):
            info = t.utils.data.get_worker_info()
            worker = info.id if info else 0
            return ((worker, index, t.rand(1)) for index in range(lengths[worker]))

        def __len__(self):
            return sum(lengths)

    return Stream()


def noisy(t):
    class Noisy(t.utils.data.Dataset):
        mark = None

        def __getitem__(self, index):
            info = t.utils.data.get_worker_info()
            assert info.dataset is self
            draws = t.rand(1), random.random(), np.random.rand()
            return (
                index,
                info.id,
                info.num_workers,
                info.seed,
                t.get_num_threads(),
                self.mark,
                draws,
            )

        def __len__(self):
            return 9

    def mark(worker):
        t.utils.data.get_worker_info().dataset.mark = f"worker {worker}"

    return {"dataset": Noisy(), "worker_init_fn": mark}


class Batched(list):
    def __getitems__(self, indices):
        return [self[index] * len(indices) for index in indices]


ORDERS = [
    lambda t, d: d.SequentialSampler(range(4)),
    lambda t, d: d.RandomSampler(range(9)),
    lambda t, d: d.RandomSampler(range(9), generator=seeded(t)),
    lambda t, d: d.RandomSampler(range(9), num_samples=22, generator=seeded(t)),
    lambda t, d: d.RandomSampler(range(9), True, 64, seeded(t)),
    lambda t, d: d.RandomSampler(range(9), True, 70),
    lambda t, d: d.SubsetRandomSampler([3, 5, 8, 13]),
    lambda t, d: d.WeightedRandomSampler([0.1, 2, 0, 0.7], 20),
    lambda t, d: d.WeightedRandomSampler(np.arange(1, 9), 5, False, seeded(t)),
    lambda t, d: d.BatchSampler(range(7), 3, False),
    lambda t, d: d.BatchSampler(d.RandomSampler(range(7)), 3, True),
    lambda t, d: d.DistributedSampler(range(10), 3, 2, seed=4),
    lambda t, d: d.DistributedSampler(range(10), 3, 1, drop_last=True),
    lambda t, d: d.distributed.DistributedSampler(range(2), 7, 5, shuffle=False),
    lambda t, d: d.ConcatDataset([[1, 2], [], [3], table(t, 2)]),
    lambda t, d: table(t, 2) + table(t, 1),
    lambda t, d: stream(t) + stream(t),
    lambda t, d: d.StackDataset([1, 2], table(t, 2)),
    lambda t, d: d.StackDataset(x=[1, 2], y="ab"),
    lambda t, d: d.Subset(table(t), [4, -1]),
    lambda t, d: d.DataLoader(table(t), 4, shuffle=True),
    lambda t, d: d.DataLoader(table(t), 4, shuffle=True, drop_last=True, generator=seeded(t)),
    lambda t, d: d.DataLoader(table(t), None, shuffle=True),
    lambda t, d: d.DataLoader(table(t), None, sampler=d.BatchSampler(range(5), 2, False)),
    lambda t, d: d.DataLoader(
        table(t), batch_sampler=[[1, -1], (2, 3), np.array([4]), t.arange(2)]
    ),
    lambda t, d: d.DataLoader(table(t), 2, sampler=d.SubsetRandomSampler(np.arange(5))),
    lambda t, d: d.DataLoader(d.Subset(d.Subset(table(t), range(2, 9)), [5, 0, 3]), 2, True),
    lambda t, d: d.DataLoader(d.Subset(table(t), t.tensor([5, 0, 3])), 2),
    lambda t, d: d.DataLoader(d.Subset(Batched(range(9)), [5, 1, 3]), 2),
    lambda t, d: d.DataLoader(table(t), 3, collate_fn=len),
    lambda t, d: d.DataLoader({"a": 1, "b": 2}, 2, sampler="bab"),
    lambda t, d: d.DataLoader([], 2),
    lambda t, d: d.DataLoader(stream(t), 3),
    lambda t, d: d.DataLoader(stream(t), 3, drop_last=True),
    lambda t, d: d.DataLoader(stream(t), None),
    lambda t, d: d.DataLoader(table(t), 2, True, num_workers=2),
    lambda t, d: d.DataLoader(np.eye(5), None, num_workers=2, prefetch_factor=1),
    lambda t, d: d.DataLoader(**noisy(t), batch_size=2, shuffle=True, num_workers=2),
    lambda t, d: d.DataLoader(**noisy(t), shuffle=True, num_workers=2, persistent_workers=True),
    lambda t, d: d.DataLoader(stream(t), 2, num_workers=3),
    lambda t, d: d.DataLoader(stream(t), 2, num_workers=3, drop_last=True, persistent_workers=True),
]


@pytest.mark.parametrize("make", ORDERS)
def test_two_epochs(make):
    assert_agree(lambda t, d: epochs(make(t, d)))


def test_set_epoch_reshuffles():
    def run(t, d):
        sampler = d.DistributedSampler(range(10), 2, 0)
        return [sampler.set_epoch(epoch) or list(sampler) for epoch in range(3)]

    assert_agree(run)


@pytest.mark.parametrize("lengths", [[4, 0, 7], [0.3, 0.3, 0.4], [1.0]])
def test_random_split(lengths):
    assert_agree(lambda t, d: [part.indices for part in d.random_split(range(11), lengths)])


def test_a_subclass_of_subset_keeps_its_samples():
    class Doubled(trivet.utils.data.Subset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    (batch,) = trivet.utils.data.DataLoader(Doubled(range(9), [1, 4]), 2)
    assert batch.tolist() == [2, 8]


SAMPLES = [
    lambda t: 1,
    lambda t: 1.5,
    lambda t: True,
    lambda t: "text",
    lambda t: np.float32(2),
    lambda t: np.float64(2),
    lambda t: np.uint8(2),
    lambda t: np.bool_(True),
    lambda t: np.arange(6, dtype=np.int16).reshape(2, 3).T,
    lambda t: t.ones(()),
    lambda t: (t.ones(2), "name", b"raw", [1, 2.0]),
    lambda t: {"x": np.ones(2), "inner": collections.OrderedDict(y=Pair(1, t.ones(1)))},
    lambda t: collections.defaultdict(int, x=1),
    lambda t: collections.UserDict(x=1),
    lambda t: types.MappingProxyType({"x": 1}),
    lambda t: collections.deque([1, 2]),
    lambda t: range(2),
]


@pytest.mark.parametrize("sample", SAMPLES)
def test_collate_and_convert(sample):
    assert_agree(lambda t, d: [d.default_collate([sample(t)] * 3), d.default_convert(sample(t))])


@pytest.mark.parametrize("name", trivet.utils.data.__all__)
def test_signature_and_module(name):
    def describe(t):
        item = getattr(t.utils.data, name)
        listed = inspect.signature(item).parameters.values()
        defaults = [(p.name, p.kind, p.default) for p in listed if p.name != "generator"]
        return item.__module__.split(".")[1:], [p.name for p in listed], defaults

    assert describe(trivet) == describe(torch)


MISUSES = [
    lambda t, d: d.TensorDataset(t.ones(2), t.ones(3)),
    lambda t, d: d.StackDataset([1], [1, 2]),
    lambda t, d: d.StackDataset([1], y=[1]),
    lambda t, d: d.ConcatDataset([]),
    lambda t, d: d.ConcatDataset([stream(t)]),
    lambda t, d: d.ConcatDataset([[1]])[-2],
    lambda t, d: d.ConcatDataset([[1]])[1],
    lambda t, d: list(d.ChainDataset([[1]])),
    lambda t, d: d.Dataset()[0],
    lambda t, d: d.IterableDataset(),
    lambda t, d: d.random_split(range(4), [1, 2]),
    lambda t, d: d.random_split(range(4), [1.5, -0.5]),
    lambda t, d: d.RandomSampler([]),
    lambda t, d: d.RandomSampler([1], replacement=1),
    lambda t, d: d.WeightedRandomSampler([[1.0]], 1),
    lambda t, d: d.BatchSampler([1], 0, False),
    lambda t, d: d.DistributedSampler([1], 2, 2),
    lambda t, d: d.default_collate([None]),
    lambda t, d: d.default_collate([np.array(["a"])]),
    lambda t, d: d.default_collate([[1], [1, 2]]),
    lambda t, d: d.default_collate([t.ones(1), t.ones(2)]),
    lambda t, d: d.DataLoader([1], 0),
    lambda t, d: d.DataLoader([1], num_workers=-1),
    lambda t, d: d.DataLoader([1], timeout=-1),
    lambda t, d: d.DataLoader([1], prefetch_factor=2),
    lambda t, d: d.DataLoader([1], persistent_workers=True),
    lambda t, d: d.DataLoader([1], multiprocessing_context="fork"),
    lambda t, d: d.DataLoader([1], num_workers=1, multiprocessing_context="thread"),
    lambda t, d: d.DataLoader([1], num_workers=1, multiprocessing_context=3),
    lambda t, d: iter(d.DataLoader([1], num_workers=1, prefetch_factor=0)),
    lambda t, d: d.DataLoader([1], shuffle=True, sampler=[0]),
    lambda t, d: d.DataLoader([1], 2, batch_sampler=[[0]]),
    lambda t, d: d.DataLoader([1], None, drop_last=True),
    lambda t, d: d.DataLoader(stream(t), shuffle=True),
    lambda t, d: list(d.DataLoader(table(t), sampler=[11])),
    lambda t, d: setattr(d.DataLoader([1]), "batch_size", 2),
]


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse(misuse):
    assert_same_error(lambda t: misuse(t, t.utils.data))


def test_distributed_sampler_needs_its_rank():
    with pytest.raises(ValueError, match="process group has not been initialized"):
        trivet.utils.data.DistributedSampler([1])
