"""Concatenation that starts from and meets empty tensors keeps values, dtype and gradients."""

import json

import torch
from common import DEVICE, digest, draw, seed

seed(108)


pieces = [draw(n, 3).requires_grad_() for n in (2, 0, 3, 0, 1)]
history = torch.tensor([], device=DEVICE)
shapes = []
for piece in pieces:
    history = torch.cat([history, piece * 2], dim=0)
    shapes.append(history.shape[0])
history.backward(draw(*history.shape))
mixed = torch.cat([torch.tensor([], device=DEVICE), torch.arange(3, device=DEVICE)])
nothing = torch.cat([pieces[1], pieces[3]], dim=1)
print(
    json.dumps(
        {
            "rows": shapes,
            "history": digest(history),
            "grad_rows": [p.grad.shape[0] for p in pieces],
            "grads": digest(torch.cat([p.grad for p in pieces])),
            "mixed_dtype": str(mixed.dtype),
            "mixed": mixed.tolist(),
            "nothing_shape": list(nothing.shape),
            "nothing_sum": nothing.sum().item(),
        }
    )
)
