"""Loss scaling skips overflowing steps, backs off and grows again, with plain and fused Adam."""

import json

import torch
import torch.nn.functional as F
from common import DEVICE, digest, draw, seed
from torch import nn

seed(123)


start, inputs, target = draw(3, 4), draw(8, 5, 4), draw(5, 3)
out = {}
for label, fused in (("plain", False), ("fused", True)):
    weight = nn.Parameter(start.clone())
    optimizer = torch.optim.Adam([weight], lr=0.05, fused=fused)
    scaler = torch.amp.GradScaler(torch.device(DEVICE).type, init_scale=512.0, growth_interval=2)
    scales, moved = [], []
    for step in range(8):
        before = weight.detach().clone()
        optimizer.zero_grad()
        loss = F.mse_loss(inputs[step] @ weight.t(), target)
        if step in (1, 4, 5):
            # The forward value is finite; one element of the scaled gradient overflows float16.
            loss = loss + (weight[2, 1].half().float() * 4096.0)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
        moved.append(not torch.equal(before, weight.detach()))
    state = optimizer.state[weight]
    out[label + "_scales"] = scales
    out[label + "_moved"] = moved
    out[label + "_steps_taken"] = int(state["step"])
    out[label + "_first_moment"] = digest(state["exp_avg"])
    out[label + "_weight"] = digest(weight)
print(json.dumps(out))
