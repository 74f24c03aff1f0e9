"""Trains on batches from workers that fail in each way, and prints the errors."""

import signal
import sys

import torch
from torch.utils.data import DataLoader

FAILURES = {
    "none": lambda: None,
    "raises": lambda: 1 / 0,
    "exits": lambda: sys.exit(3),
    "is killed": lambda: signal.raise_signal(signal.SIGKILL),
}


class Samples:
    def __init__(self, failure):
        self.failure = failure

    def __getitem__(self, index):
        if index == 5:
            FAILURES[self.failure]()
        return torch.full((1 << 18,), float(index)) * 2

    def __len__(self):
        return 8


if __name__ == "__main__":
    weight = torch.ones((), requires_grad=True).share_memory_()
    shared = torch.ones(1 << 20).share_memory_()
    for failure in FAILURES:
        loader = DataLoader(Samples(failure), 2, num_workers=2, multiprocessing_context="fork")
        try:
            for batch in loader:
                (batch * weight * shared[0]).mean().backward()
            print(weight.grad.item())
        except Exception as error:
            print(type(error).__name__)
