"""Prints the resident megabytes after each quarter of a job whose steps seldom repeat."""

import os
import random
import sys
import threading
from pathlib import Path

import torch
from torch import nn

model = nn.Sequential(
    *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(3), nn.Flatten()),
    *(nn.Linear(72, 64), nn.Dropout(), nn.Linear(64, 10)),
)
optimizer = torch.optim.AdamW(model.parameters())
wrap = torch.compile if torch._C.is_recording() else lambda function: function


def train(batch=None):
    batch = batch or random.randint(2, 64)
    optimizer.param_groups[0]["lr"] = random.random() / 1000
    optimizer.zero_grad()
    logits = model(torch.rand(batch, 3, 8, random.randint(5, 12)))
    nn.functional.cross_entropy(logits, torch.randint(10, (batch,))).backward()
    optimizer.step()


def serve():
    """Weights that stay the same are packed, and cast for as long as autocast is on."""
    with torch.no_grad(), torch.autocast("cpu", enabled=random.random() < 0.5):
        model(torch.rand(random.randint(2, 64), 3, 8, 8)).argmax(1).tolist()
        nn.functional.linear(torch.ones(40, 128), torch.ones(random.randint(64, 128), 128))


def train_in_a_new_thread():
    thread = threading.Thread(target=wrap(train))
    thread.start()
    thread.join()


def compile_new_code():
    x = torch.ones(3, requires_grad=True)
    eval(f"(x * {random.random()}).sum().backward()", {"x": x})
    train()


job, steps = globals()[sys.argv[1]], int(sys.argv[2])
random.seed(0)
for _ in range(4):
    for _ in range(steps // 4):
        job()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    print(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
