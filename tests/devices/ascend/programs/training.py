"""Trains small forms of ResNet-50 and the decoder, and prints their losses on both devices."""

import copy
import json

import models
import torch
import torch.nn.functional as F
from torch import nn


def losses(model, x, target, make_optimizer, device):
    model, x, target = copy.deepcopy(model).to(device), x.to(device), target.to(device)
    optimizer = make_optimizer(model.parameters())
    found = []
    for _ in range(3):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), target)
        loss.backward()
        optimizer.step()
        found.append(loss.item())
    return found


torch.manual_seed(0)
stem = [models.conv_bn(3, 8, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
blocks = [models.Bottleneck(8, 4, 2), models.Bottleneck(16, 4, 1)]
resnet = nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10))
decoder = models.Decoder(vocab=20, length=6, width=16, heads=2, depth=1)
tokens = torch.randint(20, (2, 6))
jobs = [
    (resnet, torch.randn(4, 3, 24, 24), torch.arange(4), lambda p: torch.optim.SGD(p, 0.02, 0.9)),
    (decoder, tokens, tokens.flatten(), lambda p: torch.optim.AdamW(p, 0.01)),
]
print(json.dumps({d: [x for job in jobs for x in losses(*job, d)] for d in ("cpu", "npu")}))
