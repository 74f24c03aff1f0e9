"""Trains in several ways, each on a share of the same batches, and saves the final states."""

import contextlib
import copy
import itertools
import sys

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group("nccl")
rank, size = dist.get_rank(), dist.get_world_size()
BATCH = 16


class Network(nn.Module):
    def __init__(self, variant):
        super().__init__()
        self.variant = variant
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten(), nn.Linear(36, 8)
        )
        self.never_used, self.rare, self.shared = (nn.Linear(8, 8) for _ in range(3))
        self.head = nn.Linear(8, 5)

    def forward(self, images, numbers):
        x = self.features(images)
        if self.variant == "unused" and (is_rare := numbers % 24 == 1).any():
            x = torch.where(is_rare[:, None], self.rare(x), x)
        for _ in range(2):
            is_recomputed = self.variant == "checkpoint"
            x = checkpoint(self.shared, x, use_reentrant=True) if is_recomputed else self.shared(x)
        return self.head(x)


def train(variant, mode, scales):
    torch.manual_seed(0)
    data = TensorDataset(torch.randn(64, 3, 5, 5) + 3, torch.arange(64), torch.randint(5, (64,)))
    loader = DataLoader(data, BATCH // size, sampler=DistributedSampler(data, seed=1))
    torch.manual_seed(rank)  # rank 0's weights count
    network = nn.SyncBatchNorm.convert_sync_batchnorm(Network(variant))
    options = {"bucket_cap_mb": 1e-4, "find_unused_parameters": True}
    wrapped = copy.deepcopy(DistributedDataParallel(network, **options))
    model = torch.compile(wrapped) if mode == "graph" else wrapped
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=1024, growth_interval=2, enabled=scales)
    for step, (images, numbers, labels) in enumerate(loader):
        accumulates = variant == "no_sync" and step % 2 == 0
        with wrapped.no_sync() if accumulates else contextlib.nullcontext():
            loss = F.cross_entropy(model(images, numbers), labels)
            if scales and step == 1 and rank == size - 1:
                loss = loss * 1e38  # which overflows on this rank alone
            scaler.scale(loss).backward()
        if not accumulates:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    return wrapped.state_dict() | {"scale": torch.tensor(scaler.get_scale())}


ways = itertools.product(
    ["plain", "unused", "no_sync", "checkpoint"], ["eager", "graph"], [False, True]
)
torch.save({way: train(*way) for way in ways}, f"{sys.argv[1]}/{size}-{rank}.pt")
