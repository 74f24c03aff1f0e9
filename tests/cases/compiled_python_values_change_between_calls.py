"""A compiled module follows attributes, class fields, globals and float arguments changed
between calls."""

import json
import os

import numpy as np
import torch
from torch import nn

DEVICE = os.environ.get("CASE_DEVICE", "cpu")
rng = np.random.default_rng(115)


def draw(*shape, scale=1.0):
    values = scale * rng.standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32)).to(DEVICE)


def digest(t):
    # A position-weighted sum and the mean magnitude, both taken on the host.
    v = t.detach().cpu().double().numpy().reshape(-1)
    w = np.cos(0.9 * np.arange(v.size) + 0.2)
    return [float(v @ w / np.sqrt(v.size)), float(np.abs(v).mean())]


SETTINGS = {"gain": 1.0}


class Gate(nn.Module):
    power = 1

    def __init__(self):
        super().__init__()
        self.shift = 0

    def forward(self, x, ceiling):
        return (x + self.shift).clamp(max=ceiling) ** Gate.power * SETTINGS["gain"]


gate = Gate()
compiled = torch.compile(gate)
source = draw(4, 5)
out = {}


def record(label, ceiling):
    x = source.clone().requires_grad_()
    y = compiled(x, ceiling)
    y.sum().backward()
    out[label + "_y"] = digest(y)
    out[label + "_dx"] = digest(x.grad)


for label in ("first", "second", "third"):
    record(label, 0.5)
gate.shift = 1
record("attribute", 0.5)
Gate.power = 2
record("class_field", 0.5)
SETTINGS["gain"] = -0.5
record("global", 0.5)
for i, ceiling in enumerate((-0.25, 1.25, 2.0, 0.5)):
    record(f"argument_{i}", ceiling)
print(json.dumps(out))
