"""Clamp and its relatives promote integer tensors against fractional bounds as PyTorch does."""

import json

import torch
from common import DEVICE

counts = torch.arange(-2, 4, device=DEVICE)
halves = torch.arange(6, device=DEVICE).half()
limit = torch.tensor(1.5, device=DEVICE)
results = {
    "float_min": counts.clamp(min=0.25),
    "float_both": counts.int().clamp(-0.5, 2.5),
    "int_bounds": counts.int().clamp(0, 2),
    "zero_dim": counts[2].clamp(min=0.125),
    "tensor_bound": counts.clamp(max=limit),
    "half_with_zero_dim": halves.clamp(max=limit),
    "half_with_vector": halves.clamp(max=limit.expand(6)),
    "maximum": torch.maximum(counts, limit),
    "where": torch.where(counts > 0, counts, 0.5),
    "safe_ratio": counts / (counts > 1).sum().clamp(min=2.5),
}
out = {}
for label, value in results.items():
    out[label + "_dtype"] = str(value.dtype)
    out[label] = value.reshape(-1).tolist()
print(json.dumps(out))
