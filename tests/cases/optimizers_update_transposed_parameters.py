"""In-place fused updates and optimizers write through to transposed and strided tensors."""

import json

import torch
from common import digest, draw, seed
from torch import nn

seed(110)


out = {}
base = draw(6, 8)
window = base.t()[1::2, 1:5]
window.addcdiv_(draw(4, 4), draw(4, 4).abs() + 1, value=0.5)
window.addcmul_(draw(4, 4).t(), draw(4), value=-0.25)
window.lerp_(draw(4, 4), 0.3)
out["base"] = digest(base)

for label, make in (
    ("adam", torch.optim.Adam),
    ("rmsprop", torch.optim.RMSprop),
    ("adagrad", torch.optim.Adagrad),
):
    storage = draw(3, 5)
    weight = nn.Parameter(storage.t())
    target = draw(5, 3) + 8
    optimizer = make([weight], lr=0.05)
    for _ in range(4):
        optimizer.zero_grad()
        ((weight - target) ** 2).sum().backward()
        optimizer.step()
    out[label + "_contiguous"] = weight.is_contiguous()
    out[label + "_weight"] = digest(weight)
    out[label + "_storage"] = digest(storage)
print(json.dumps(out))
