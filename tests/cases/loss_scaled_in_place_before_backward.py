"""In-place changes to a loss and to views of activations are reflected in accumulated gradients."""

import json

import torch
import torch.nn.functional as F
from common import DEVICE, digest, draw, fill, seed
from torch import nn

seed(111)


first, second = fill(nn.Linear(4, 6)), fill(nn.Linear(6, 3))
losses = []
for step in range(3):
    hidden = first(draw(5, 4))
    hidden[:, ::2].mul_(0.5)
    hidden[1] += 1.0
    logits = second(torch.tanh(hidden))
    loss = F.cross_entropy(logits, (torch.arange(5, device=DEVICE) + step) % 3)
    same = loss
    loss *= 4
    loss += 0.1 * (logits**2).mean()
    loss.div_(3)
    loss.backward()
    losses.append(same.item())
print(
    json.dumps(
        {
            "losses": losses,
            "dfirst": digest(first.weight.grad),
            "dfirst_bias": digest(first.bias.grad),
            "dsecond": digest(second.weight.grad),
        }
    )
)
