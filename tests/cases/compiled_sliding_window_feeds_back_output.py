"""A compiled sliding window fed its own output keeps earlier results intact and agrees with an
in-place shift."""

import json
import os

import numpy as np
import torch

DEVICE = os.environ.get("CASE_DEVICE", "cpu")
rng = np.random.default_rng(117)


def draw(*shape, scale=1.0):
    values = scale * rng.standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32)).to(DEVICE)


def digest(t):
    # A position-weighted sum and the mean magnitude, both taken on the host.
    v = t.detach().cpu().double().numpy().reshape(-1)
    w = np.cos(0.9 * np.arange(v.size) + 0.2)
    return [float(v @ w / np.sqrt(v.size)), float(np.abs(v).mean())]


@torch.compile
def slide(window, fresh):
    return torch.cat([fresh, window[: -fresh.shape[0]]])


@torch.compile
def slide_in_place(window, fresh):
    n = fresh.shape[0]
    window[n:] = window[:-n].clone()
    window[:n] = fresh


window = draw(48, 512)
mirror = window.clone()
kept, agree = [], []
for _ in range(6):
    fresh = draw(5, 512)
    window = slide(window, fresh)
    slide_in_place(mirror, fresh)
    kept.append(window)
    agree.append(bool(torch.equal(window, mirror)))
out = {f"kept_{i}": digest(w) for i, w in enumerate(kept)}
out["mirror"] = digest(mirror)
out["agree"] = agree
print(json.dumps(out))
