"""Half-precision norms and means stay right when the variance or sum exceeds the half range."""

import json

import numpy as np
import torch
import torch.nn.functional as F
from common import DEVICE, rng, seed

seed(124)


values = (16 * rng.integers(-60, 61, (2, 4, 96))).astype(np.float64)
x = torch.from_numpy(values).half().to(DEVICE)


def standardize(a, axes):
    return (a - a.mean(axes, keepdims=True)) / a.std(axes, keepdims=True)


pairs = {
    "instance": (F.instance_norm(x), standardize(values, 2)),
    "layer": (F.layer_norm(x, (4, 96)), standardize(values, (1, 2))),
    "group": (F.group_norm(x, 2), standardize(values.reshape(2, 2, -1), 2).reshape(values.shape)),
    "batch": (F.batch_norm(x, None, None, training=True), standardize(values, (0, 2))),
    "mean": (x.abs().mean(dim=(1, 2)), np.abs(values).mean((1, 2))),
}
out = {}
for label, (got, want) in pairs.items():
    # Half rounding is near the usual tolerance, so each element is judged here against float64.
    out[label + "_dtype"] = str(got.dtype)
    out[label + "_close"] = bool(np.allclose(got.cpu().float().numpy(), want, rtol=1e-2, atol=1e-2))
print(json.dumps(out))
