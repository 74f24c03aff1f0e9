"""A profiled network runs on the NPU if there is one, and exits with its tensors still alive."""

import json
from itertools import pairwise

import numpy as np
import torch
import torch_npu  # noqa: F401
from torch_npu.profiler import profile

rng = np.random.default_rng(1)
device = torch.device("npu" if torch.npu.is_available() else "cpu")
widths = [10, 100, 50, 2]
layers = torch.nn.ModuleList(torch.nn.Linear(a, b) for a, b in pairwise(widths))
with torch.no_grad():
    for parameter in layers.parameters():
        parameter.copy_(
            torch.from_numpy(rng.uniform(-0.2, 0.3, parameter.shape).astype(np.float32))
        )
layers.to(device)
x = torch.from_numpy(rng.standard_normal((100, 10), dtype=np.float32)).to(device)

with profile(record_shapes=True):
    for layer in layers[:-1]:
        x = torch.relu(layer(x))
    x = layers[-1](x)
print(
    json.dumps(
        {"shape": list(x.shape), "column_means": x.mean(0).tolist(), "largest": x.max().item()}
    )
)
