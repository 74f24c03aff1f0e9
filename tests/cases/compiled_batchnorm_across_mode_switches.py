"""A compiled model updates BatchNorm statistics once per training call and follows train and
eval switches."""

import json
import os

import numpy as np
import torch
from torch import nn

DEVICE = os.environ.get("CASE_DEVICE", "cpu")
rng = np.random.default_rng(119)


def draw(*shape, scale=1.0):
    values = scale * rng.standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32)).to(DEVICE)


def fill(module, scale=0.4):
    module.to(DEVICE)
    with torch.no_grad():
        for p in module.parameters():
            p.copy_(draw(*p.shape, scale=scale))
    return module


def digest(t):
    # A position-weighted sum and the mean magnitude, both taken on the host.
    v = t.detach().cpu().double().numpy().reshape(-1)
    w = np.cos(0.9 * np.arange(v.size) + 0.2)
    return [float(v @ w / np.sqrt(v.size)), float(np.abs(v).mean())]


model = fill(nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3, momentum=0.25), nn.Tanh()))
norm = model[1]
compiled = torch.compile(model)
out = {}
for i, (training, calls) in enumerate(((True, 4), (False, 2), (True, 3), (False, 1))):
    compiled.train(training)
    for _ in range(calls):
        # Only the last result is read; the other calls matter for their statistics alone.
        y = compiled(draw(4, 2, 7) + i)
    out[f"flags_{i}"] = [compiled.training, model.training, norm.training]
    out[f"y_{i}"] = digest(y)
    out[f"mean_{i}"] = norm.running_mean.tolist()
    out[f"var_{i}"] = norm.running_var.tolist()
    out[f"batches_{i}"] = int(norm.num_batches_tracked)
print(json.dumps(out))
