"""Stacking and concatenating 5000 separate tensors keeps their order in values and gradients."""

import json

import torch
from common import digest, draw, seed

seed(104)


leaves = [draw(2, 3).requires_grad_() for _ in range(5000)]
stacked = torch.stack(leaves, dim=2)
joined = torch.cat(leaves, dim=1)
loss = (stacked * draw(*stacked.shape)).sum() + (joined * draw(*joined.shape)).sum()
loss.backward()
print(
    json.dumps(
        {
            "stacked_shape": list(stacked.shape),
            "joined_shape": list(joined.shape),
            "stacked": digest(stacked),
            "joined": digest(joined),
            "grads": digest(torch.stack([t.grad for t in leaves])),
            "last_grad": leaves[-1].grad.reshape(-1).tolist(),
        }
    )
)
