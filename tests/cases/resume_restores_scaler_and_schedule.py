"""Training resumed from a checkpoint matches an unbroken run in weights, rate and loss scale."""

import io
import json

import numpy as np
import torch
import torch.nn.functional as F
from common import DEVICE, digest, draw, fill, seed
from torch import nn

seed(126)


inputs, targets = draw(10, 6, 4), draw(10, 6, 2)


def build():
    model = fill(
        nn.Sequential(nn.Linear(4, 5, bias=False), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 2))
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=3, gamma=0.5)
    scaler = torch.amp.GradScaler(torch.device(DEVICE).type, init_scale=64.0, growth_interval=3)
    return model, optimizer, schedule, scaler


def train(parts, steps):
    model, optimizer, schedule, scaler = parts
    log = {"losses": [], "scales": [], "rates": []}
    for step in steps:
        optimizer.zero_grad()
        loss = F.mse_loss(model(inputs[step]), targets[step])
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        log["losses"].append(loss.item())
        log["scales"].append(scaler.get_scale())
        log["rates"].append(optimizer.param_groups[0]["lr"])
    log["state"] = digest(torch.cat([t.float().reshape(-1) for t in model.state_dict().values()]))
    return log


original = build()
train(original, range(5))
blob = io.BytesIO()
torch.save([part.state_dict() for part in original], blob)
straight = train(original, range(5, 10))

restored = build()
blob.seek(0)
for part, state in zip(restored, torch.load(blob), strict=True):
    part.load_state_dict(state)
resumed = train(restored, range(5, 10))

out = {"resumed_" + key: value for key, value in resumed.items()}
out["matches_straight_run"] = all(
    np.allclose(resumed[k], straight[k], rtol=1e-5, atol=1e-6) for k in resumed
)
print(json.dumps(out))
