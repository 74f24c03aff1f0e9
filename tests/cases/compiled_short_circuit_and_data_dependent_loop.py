"""Compiled code short-circuits on tensor values and runs a data-dependent loop the right number
of times."""

import json
import os

import numpy as np
import torch

DEVICE = os.environ.get("CASE_DEVICE", "cpu")


def digest(t):
    # A position-weighted sum and the mean magnitude, both taken on the host.
    v = t.detach().cpu().double().numpy().reshape(-1)
    w = np.cos(0.9 * np.arange(v.size) + 0.2)
    return [float(v @ w / np.sqrt(v.size)), float(np.abs(v).mean())]


def mark(ledger, slot):
    ledger[slot] += 1
    return ledger[slot] > 1


@torch.compile
def settle(x, ledger):
    if x.sum() > 0 and mark(ledger, 0):
        x = x + 1
    if x.abs().max() > 10 or mark(ledger, 1):
        x = -x
    rounds = 0
    while x.abs().max() > 1:
        x = x * 0.5
        rounds += 1
        if rounds == 5:
            break
    return x, rounds


ledger = torch.zeros(2, dtype=torch.int64, device=DEVICE)
ramp = torch.arange(1, 7, device=DEVICE).float()
out = {}
for i, factor in enumerate((-0.1, -3.0, 0.4, 0.9, 20.0, -0.1, 0.4)):
    y, rounds = settle(ramp * factor, ledger)
    out[f"y_{i}"] = digest(y)
    out[f"rounds_{i}"] = rounds
    out[f"ledger_{i}"] = ledger.tolist()
print(json.dumps(out))
