"""Compiled random draws differ between calls and within a call, and repeat after reseeding."""

import json
import os

import numpy as np
import torch

DEVICE = os.environ.get("CASE_DEVICE", "cpu")
rng = np.random.default_rng(120)


def draw(*shape, scale=1.0):
    values = scale * rng.standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32)).to(DEVICE)


@torch.compile
def sample(logits):
    tokens = torch.multinomial(torch.softmax(logits, dim=-1), 1)
    return tokens, torch.rand_like(logits), torch.rand_like(logits)


def series(seed):
    torch.manual_seed(seed)
    return [[t.cpu().numpy().tobytes() for t in sample(logits)] for _ in range(6)]


logits = draw(64, 32, scale=0.3)
logits[:, 5] = float("-inf")
first, again, other = series(7), series(7), series(8)
tokens, noise, _ = sample(logits)
print(
    json.dumps(
        {
            "distinct_token_draws": len({call[0] for call in first}),
            "distinct_noise_draws": len({part for call in first for part in call[1:]}),
            "same_seed_repeats": first == again,
            "other_seed_differs": all(a != b for a, b in zip(first, other, strict=True)),
            "tokens_shape": list(tokens.shape),
            "tokens_allowed": bool(((tokens >= 0) & (tokens < 32) & (tokens != 5)).all()),
            "noise_is_uniform": bool(
                noise.min() >= 0 and noise.max() < 1 and abs(noise.mean().item() - 0.5) < 0.05
            ),
        }
    )
)
